// Signing in by link, confirmations, and guards on forms.

for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}

// The server cannot hand back a form that is too large to read, so it is stopped here with its text intact.
for (const area of document.querySelectorAll(".field textarea")) {
  area.addEventListener("input", () => {
    const { length } = new URLSearchParams({ text: area.value }).toString();
    area.setCustomValidity(length > 1_000_000 ? document.body.dataset.tooLarge : "");
  });
}

// The second click of a double click would replace the answer to the first, which may show a new key only once.
const sent = new Set();
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (sent.has(event.target)) event.preventDefault();
  sent.add(event.target);
  setTimeout(() => sent.delete(event.target), 1500);
});

// A page that follows work in progress asks to be loaded again.
const reload = document.querySelector("[data-reload]");
if (reload) setTimeout(() => location.reload(), Number(reload.dataset.reload) * 1000);

// The key is in the fragment, which browsers never send, so it reaches no log.
function signInFromLink() {
  const signIn = document.querySelector("#sign-in");
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!signIn || !key) return;
  history.replaceState(null, "", location.pathname);
  signIn.elements.key.value = key;
  signIn.elements.next.value ||= "playground";
  signIn.submit();
}
signInFromLink();
// Pasting the link over the sign-in page changes only the fragment, so no page loads.
addEventListener("hashchange", signInFromLink);
document.querySelector("#sign-in-link")?.submit();

// Signing in by link, confirmations and the playground.

for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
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

const chat = document.querySelector("#chat");
const composer = document.querySelector("#composer");

function add(parent, tag, className, textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

function bubble(className, name, text) {
  const article = add(chat, "article", `said ${className}`);
  const header = add(article, "header", "");
  add(header, "strong", "", name);
  return { article, header, body: add(article, "div", "bubble", text) };
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

async function follow(fields, { article, header, body }) {
  const response = await fetch(composer.action, { method: "POST", body: fields, redirect: "error" });
  for await (const { type, payload } of eventsOf(response)) {
    if (type === "llm.delta") body.append(payload.text);
    else if (type === "llm.requested" || type === "llm.restarted") body.textContent = "";
    else if (type === "tool.called") add(header, "span", "badge plain", payload.tool_name);
    else if (type === "result") {
      // The server escapes it, as it does a page.
      body.innerHTML = payload.html;
      article.classList.toggle("failed", payload.status === "failed");
      return;
    }
    chat.scrollTop = chat.scrollHeight;
  }
  throw new Error("The stream ended early.");
}

composer?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new URLSearchParams(new FormData(composer));
  composer.elements.text.value = "";
  chat.querySelector(".empty")?.remove();
  bubble("chat", "You", fields.get("text"));
  const answer = bubble("bot working", fields.get("agent"), "");
  chat.scrollTop = chat.scrollHeight;
  await follow(fields, answer).catch(() => {
    answer.body.textContent = "The connection was lost, or your session has ended. Reload the page.";
    answer.article.classList.add("failed");
  });
  answer.article.classList.remove("working");
  chat.scrollTop = chat.scrollHeight;
});

composer?.elements.text.addEventListener("keydown", (event) => {
  // While an input method composes Chinese, Enter only picks a candidate.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

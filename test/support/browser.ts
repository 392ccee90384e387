import { chromium, type Page } from "playwright-core";
import { findProgram } from "./services.ts";

/** The shell has no window of its own to draw, so it is the quicker of the two. */
export const chromiumPath = findProgram("chromium-headless-shell") ?? findProgram("chromium");
if (!chromiumPath && process.env.TALARIA_REQUIRE_ALL) throw new Error("The console's tests need chromium.");
if (!chromiumPath) console.warn("Left out: the console in a browser. Not installed: chromium.");

/** This list replaces Playwright's own, so it starts with the members of that one which matter here. */
const DISABLED_FEATURES = [
  // These would ask a server on the internet.
  ...["OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch", "MediaRouter"],
  // Playwright's control of a page depends on these.
  ...["AvoidUnnecessaryBeforeUnloadCheckSync", "AvoidCorsURLLoaderRestartOnRedirect", "PaintHolding"],
  ...["DestroyProfileOnBrowserClose", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "LensOverlay"],
  // The window's own pages, spare processes and a new frame for each page take half of a test's processor time.
  ...["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI", "InitialWebUI"],
  ...["SpareRendererForSitePerProcess", "RenderDocument"],
];

/** Returns nothing where chromium is not installed. The caller closes it. */
export async function launchBrowser() {
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--disable-software-rasterizer",
    `--disable-features=${DISABLED_FEATURES}`,
  ];
  return chromiumPath ? chromium.launch({ executablePath: chromiumPath, args }) : undefined;
}

/** Returns each run of three English words on a page, but for those that are in `written`, which people or stand-ins said. */
export async function englishOn(page: Page, written = "") {
  const text = await page.evaluate<string>(`{
    const body = document.body.cloneNode(true);
    for (const quoted of body.querySelectorAll("pre, textarea, .said:not(.failed) .bubble")) quoted.remove();
    const hidden = ["placeholder", "aria-label", "data-confirm"].flatMap((name) =>
      [...body.querySelectorAll("[" + name + "]")].map((element) => element.getAttribute(name)));
    for (const element of body.querySelectorAll("*")) element.append("\\n"), element.prepend("\\n");
    [body.textContent, ...hidden].join("\\n");
  }`);
  return (text.match(/\b[A-Za-z]+( [a-z]+){2,}\b/g) ?? []).filter((words) => !written.includes(words));
}

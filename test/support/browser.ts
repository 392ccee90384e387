import { chromium } from "playwright-core";
import { findProgram } from "./services.ts";

export const chromiumPath = findProgram("chromium");
if (!chromiumPath && process.env.TALARIA_REQUIRE_ALL) throw new Error("The console's tests need chromium.");
if (!chromiumPath) console.warn("Left out: the console in a browser. Not installed: chromium.");

/** Returns nothing where chromium is not installed. The caller closes it. */
export async function launchBrowser() {
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
  ];
  return chromiumPath ? chromium.launch({ executablePath: chromiumPath, args }) : undefined;
}

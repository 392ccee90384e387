import { spawnSync } from "node:child_process";

/** Whether the sandbox can run here. If not, its tests are left out, or fail under TALARIA_REQUIRE_ALL. */
export function sandboxWorks(): boolean {
  if (spawnSync("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]).status === 0)
    return true;
  if (process.env.TALARIA_REQUIRE_ALL) throw new Error("The sandbox tests need a working bubblewrap.");
  console.warn("Left out: the sandbox tests. bubblewrap is not installed or may not make namespaces.");
  return false;
}

// Preloaded into a server that has no option for its address, so that it listens on loopback alone.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  this.once("listening", () => console.log(`bound to ${this.address().address}`));
  return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((item) => typeof item === "function"));
};

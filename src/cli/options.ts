import { InvalidArgumentError } from "commander";

export function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

export function parseRepeat(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > 100)
    throw new InvalidArgumentError("It takes a whole number from 1 to 100.");
  return Number(text);
}

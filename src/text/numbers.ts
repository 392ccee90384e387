export const MIB = 1024 * 1024;

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

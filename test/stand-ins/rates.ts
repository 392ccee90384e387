/** Returns the function that counts a call and says whether it is over `limit` in any `windowMs`. */
export function rateWindows() {
  const calls = new Map<string, number[]>();
  return (key: string, limit: number, windowMs: number): boolean => {
    const times = calls.get(key) ?? [];
    calls.set(key, times);
    while (times.length && times[0]! <= performance.now() - windowMs) times.shift();
    return times.length >= limit || !times.push(performance.now());
  };
}

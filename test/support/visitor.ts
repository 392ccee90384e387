// A browser without scripts: it keeps cookies, follows redirects and posts a page's forms.
export function visitor(headers: Record<string, string> = {}) {
  const cookies = new Map<string, string>();
  async function go(
    url: string,
    fields?: Record<string, string>,
  ): Promise<{ status: number; url: string; body: string }> {
    const response = await fetch(url, {
      ...(fields && { method: "POST", body: new URLSearchParams(fields) }),
      headers: { ...headers, cookie: [...cookies].map((pair) => pair.join("=")).join("; ") },
      redirect: "manual",
    });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line)!;
      cookies.set(name!, value!);
    }
    const [body, location] = [await response.text(), response.headers.get("location")];
    return location ? go(new URL(location, url).href) : { status: response.status, url, body };
  }
  return go;
}

export function hiddenField(page: { body: string }, name: string): string {
  return new RegExp(`name="${name}" value="([^"]*)"`).exec(page.body)![1]!;
}

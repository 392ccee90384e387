export interface DataSet {
  name: string;
  corpus: { id: string; group: string; session: string; speaker?: string; at?: string; text: string }[];
  queries: { group: string; query: string; relevant: string[] }[];
}

export type Client = ReturnType<typeof connect>;

export const audienceOf = (group: string) => `agent:main:feishu:lark:group:${group.replace(/[%:]/g, "_")}`;

export function connect(url: string, key: string) {
  const call = async (path: string, init: RequestInit = {}) => {
    const response = await fetch(`${url}/api/v1${path}`, {
      ...init,
      headers: { authorization: `Bearer ${key}` },
    });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response.json() as Promise<any>;
  };
  return {
    async add(messages: object[]) {
      for (let start = 0; start < messages.length; start += 1000)
        await call("/history", {
          method: "POST",
          body: JSON.stringify({ messages: messages.slice(start, start + 1000) }),
        });
    },
    /** The source ids of the ten best hits. */
    async search(audience: string, q: string): Promise<string[]> {
      const { items } = await call(`/search?${new URLSearchParams({ audience, q, limit: "10" })}`);
      return items.map((item) => item.source_id);
    },
  };
}

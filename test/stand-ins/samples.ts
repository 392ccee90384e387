// Small files and payloads, in the shapes that their real senders use.
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
export const PDF = Buffer.from("%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n");

export const alertGroup = (alertname: string, status = "firing") => ({
  version: "4",
  groupKey: `{}/{severity="page"}:{alertname="${alertname}", cluster="${"eu-west-".repeat(30)}"}`,
  status,
  truncatedAlerts: 0,
  alerts: [
    {
      status,
      labels: { alertname, instance: "db-1" },
      annotations: { summary: "The disk is 97% full." },
      startsAt: "2030-01-01T08:00:00Z",
      fingerprint: "c4f1",
    },
  ],
});

export const pullRequest = (action: string, draft = false) => ({
  action,
  repository: { full_name: "acme/shop" },
  pull_request: {
    ...{ number: 42, title: "Cache {{ prices }} & tax", body: null, draft, user: { login: "dana" } },
    ...{
      additions: 10,
      deletions: 2,
      changed_files: 3,
      html_url: "https://github.example/acme/shop/pull/42",
    },
  },
});

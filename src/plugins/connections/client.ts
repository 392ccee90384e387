// How Talaria describes itself to an OAuth provider.

import type { OAuthClientMetadata } from "@modelcontextprotocol/client";

export const CLIENT_DOCUMENT = "/connect/client.json";

export function clientMetadata(publicUrl: string): OAuthClientMetadata {
  return {
    client_name: "Talaria",
    redirect_uris: [`${publicUrl}/connect/callback`],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
  };
}

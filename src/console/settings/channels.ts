// The routes that list, connect, edit, test and remove a tenant's channels. They know no type of channel by name.

import { z } from "zod";
import { shortName } from "../../config/own-fields.ts";
import { withValue } from "../../config/values.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { testChannel } from "../../kernel/tenants/channel-check.ts";
import { draftFrom } from "../../kernel/tenants/settings.ts";
import type { Page } from "../../kernel/types.ts";
import { parseForm } from "../form.tsx";
import { saveChannel } from "./channel-save.ts";
import { offered } from "./channel-types.ts";
import { channelList, connectForm, editForm } from "./channel-views.tsx";
import { saveForm } from "./edit.tsx";
import { scanPages } from "./scan.tsx";
import { t } from "./words.ts";

export function channelPages(kernel: Kernel): Page[] {
  return [
    ...scanPages(kernel),
    { path: "/settings/channels", role: "editor", get: (visit) => channelList(kernel, visit) },
    {
      path: "/settings/connect/:type",
      role: "editor",
      get: (visit) => connectForm(kernel, visit),
      post(visit) {
        const name = z
          .string()
          .trim()
          .refine((text) => shortName.safeParse(text).success, t(visit.locale, "problem.name"));
        return saveChannel(
          kernel,
          visit,
          parseForm(visit, z.object({ name })).name,
          offered(kernel, visit.params.type),
        );
      },
    },
    {
      path: "/settings/channels/:name",
      role: "editor",
      get: (visit) => editForm(kernel, visit),
      post: (visit) => saveChannel(kernel, visit, visit.params.name ?? ""),
    },
    {
      path: "/settings/channels/:name/test",
      role: "editor",
      post: async (visit) =>
        editForm(
          kernel,
          visit,
          await testChannel(visit.tenant, visit.tenant.deployment, visit.params.name ?? ""),
        ),
    },
    {
      path: "/settings/channels/:name/remove",
      role: "editor",
      async post(visit) {
        const at = ["channels", visit.params.name ?? ""];
        const notice = await saveForm(kernel, visit, at, (current) =>
          draftFrom(kernel, current, withValue(current.own.settings, at, undefined) ?? {}),
        );
        return { to: "/settings/channels", notice };
      },
    },
  ];
}

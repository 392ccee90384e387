// Alice asks in a group for a meeting. The work moves to her DM, where she signs in, confirms, and shares the result.
import { seal } from "../../test/stand-ins/feishu-events.ts";
import type { Stage } from "../../test/support/stage.ts";
import { until } from "../../test/support/wait.ts";

const [GROUP, DM, ALICE] = ["oc_launch", "oc_dm_ou_alice", "ou_alice"];

export async function playMeeting(
  { feishu, model }: Stage,
  url: string,
  lark,
  show: (who: string, text: string) => void,
) {
  const { office, signIn } = feishu;
  office.people.set(ALICE, { name: "Alice" }).set("ou_bob", { name: "Bob" });
  office.rooms.set("omm_1", "Everest");
  feishu.groups.set(GROUP, { name: "Launch" });
  const start = `${new Date(Date.now() + 86_400_000).toISOString().slice(0, 10)} 14:00`;
  const meeting = {
    action: "create",
    summary: "Launch review",
    start,
    attendees: ["Bob"],
    rooms: ["Everest"],
  };
  model.script = ({ results: [result] }) => {
    if (!result) return { calls: [{ name: "calendar", input: meeting }] };
    return result.isError
      ? result.text
      : `Launch review is booked for ${start}. Bob is invited, and I have asked for Everest.`;
  };
  const send = (init: RequestInit) => fetch(`${url}/hooks/acme/lark`, { method: "POST", ...init });
  const next = async (chat: string, words: string) => {
    const message = await until(() => feishu.in(chat).find(({ text }) => text.includes(words)));
    show(chat === DM ? "In DM" : "Talaria", message.text);
    return message;
  };
  const press = (message, label: string) => {
    show("Alice", `(presses ${label})`);
    return send(seal(lark, feishu.click(lark, message, label, ALICE)));
  };

  const text = "Book a launch review with Bob tomorrow at two, in Everest.";
  show("Alice", text);
  await send(feishu.event(lark, { chat: GROUP, group: true, mention: true, text }));
  await next(GROUP, "direct messages");
  signIn.answer(/http\S+/.exec((await next(DM, "Connect your own")).text)![0], ALICE);
  show("Alice", "(opens the link, and agrees)");
  await press(await next(DM, "Please confirm"), "Confirm");
  await next(DM, "is booked");
  await press(await next(DM, "/share"), "Share");
  await next(GROUP, "Shared by");
  await until(() => feishu.in(DM).some(({ text }) => text === "Shared."));
  for (const { summary, organizer_calendar_id, attendees } of office.events)
    console.log(
      `\nFeishu has "${summary}" in ${organizer_calendar_id}, with ${attendees.map((one) => one.user_id ?? one.room_id).join(", ")}`,
    );
}

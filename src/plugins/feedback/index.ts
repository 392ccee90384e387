// People's ratings of answers, and the Quality page that sums them up.

import { definePlugin, openTurns } from "../../sdk/index.ts";
import { ratingCommands } from "./commands.ts";
import { reasonsFor } from "./corrections.ts";
import { summingJob } from "./figures.ts";
import { qualityPages } from "./quality-page.tsx";
import { feedbackRoutes } from "./routes.ts";
import { eraseRatings, ratedByItsPerson } from "./store.ts";
import { countingJob } from "./trend/days.ts";
import { turnPages } from "./turn-page.tsx";

export { onRated, type Rated } from "./commands.ts";
export { turnsOfLate } from "./figures.ts";

export default definePlugin({
  name: "feedback",
  migrations: [],
  commands: ratingCommands,
  prompt: { before: reasonsFor },
  routes: feedbackRoutes,
  pages: [...qualityPages, ...turnPages],
  jobs: [summingJob, countingJob],
  extensions: [openTurns.add(ratedByItsPerson)],
  hooks: { onErase: eraseRatings },
});

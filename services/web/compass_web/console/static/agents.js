// The Inbox tells the server which visit it counts from, so that a live update is no new visit.
import { main } from "./page.js";

document.addEventListener("page:reading", ({ detail: url }) => {
  const visited = main().querySelector("[data-visited]")?.dataset.visited;
  if (visited) url.searchParams.set("visited", visited);
});

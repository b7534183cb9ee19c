// The Inbox tells the server which visit it counts from, so that a live update or Back is no new visit.
import { base, main } from "./page.js";

let visited;

document.addEventListener("page:shown", () => (visited = main().querySelector("[data-visited]")?.dataset.visited ?? visited));

for (const event of ["page:reading", "page:returning"]) {
  document.addEventListener(event, ({ detail: url }) => {
    if (visited && url.pathname === `${base}/`) url.searchParams.set("visited", visited);
  });
}

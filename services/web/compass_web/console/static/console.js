import "./agents.js";
import "./channels.js";
import "./composer.js";
import "./forms.js";
import "./history.js";
import "./jump.js";
import "./live.js";
import "./rail.js";
import "./shortcuts.js";
import "./sidebar.js";
import "./tasks.js";
import { shown } from "./page.js";
import { localise } from "./times.js";

localise(document);
setInterval(() => localise(document), 30_000);
shown();

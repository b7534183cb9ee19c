import "./agents.js";
import "./channels.js";
import "./conversation/composer.js";
import "./forms/forms.js";
import "./conversation/history.js";
import "./shell/jump.js";
import "./live.js";
import "./shell/rail.js";
import "./shell/shortcuts.js";
import "./shell/sidebar.js";
import "./tasks/tasks.js";
import { shown } from "./page.js";
import { localise } from "./times.js";

localise(document);
setInterval(() => localise(document), 30_000);
shown();

import { call } from "./api.js";
import { offerData } from "./data.js";
import { showProblem } from "./dom.js";
import { fillChoices, offerQuestion } from "./question.js";
import { offerRun } from "./run.js";

offerData();
offerQuestion();
offerRun();

// The listing is asked for so that any key is settled now, and not after a long upload.
Promise.all([call("v1/datasets?page_size=1"), fillChoices()]).catch((problem) => showProblem("data-problem", problem));

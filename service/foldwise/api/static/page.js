import { call } from "./api.js";
import { offerData } from "./data.js";
import { showProblem } from "./messages.js";
import { fillChoices, offerQuestion } from "./question.js";
import { offerReport } from "./report.js";
import { offerRun } from "./run.js";
import { offerStored } from "./stored.js";

offerData();
offerQuestion();
offerReport();
offerStored();
offerRun();

// The listing is asked for so that any key is settled now, and not after a long upload.
Promise.all([call("v1/datasets?page_size=1"), fillChoices()]).catch((problem) => showProblem("data-problem", problem));

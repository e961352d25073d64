import { setUpCaption } from "./caption.js";
import { setUpFile, showLanguages } from "./file.js";
import { refreshJobs } from "./jobs.js";
import { setUpKey } from "./key.js";
import { setUpModels } from "./models.js";
import { resumeReview, setUpReview } from "./review.js";
import { setUpTerms } from "./terms.js";

setUpKey();
setUpModels(() => {
  showLanguages();
  refreshJobs();
  resumeReview();
});
setUpCaption();
setUpFile();
setUpReview();
setUpTerms();

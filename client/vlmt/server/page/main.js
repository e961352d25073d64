import { setUpCaption } from "./caption.js";
import { resumeJob, setUpFile } from "./file.js";
import { setUpModels } from "./models.js";

setUpCaption();
setUpFile();
setUpModels(resumeJob);

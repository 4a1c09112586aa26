import { loadModel } from "./model.js";
import { readSeeds } from "./seeds.js";

const element = (id) => document.getElementById(id);
let model;

function whenChosen(id, use) {
  element(id).addEventListener("change", async ({ target }) => {
    const [file] = target.files;
    if (!file) return;
    element("problem").textContent = "";
    element("results").replaceChildren();
    try {
      await use(file);
    } catch (error) {
      element("problem").textContent = `${file.name}: ${error.message ?? error}`;
    }
  });
}

whenChosen("model", async (file) => {
  Object.assign(element("seeds"), { disabled: true, value: "" });
  element("takes").textContent = element("about").textContent = "";
  await model?.release();
  model = undefined;
  model = await loadModel(new Uint8Array(await file.arrayBuffer()));
  const { classes, wavelengths, source } = model.metadata;
  element("about").textContent = `${classes.length} classes: ${classes.join(", ")}`;
  element("takes").textContent =
    model.name === "image"
      ? `Crops of ${model.shape.join(" × ")} as .npy${source === "photo" ? ", or one as PNG" : ""}.`
      : `Spectra of ${wavelengths.length} bands: a CSV with a row for each, under their wavelengths, or .npy.`;
  element("seeds").disabled = false;
});

whenChosen("seeds", async (file) => {
  const seeds = await readSeeds(file, model);
  model.checkScale(seeds);
  const items = [];
  for (const values of seeds) {
    const { label, confidence, unknown } = await model.classify(values);
    const [item, name, detail] = ["li", "strong", "span"].map((tag) => document.createElement(tag));
    name.textContent = unknown ? "Unknown" : label;
    detail.textContent = unknown ? `nearest: ${label}` : `${(100 * confidence).toFixed(1)}%`;
    item.append(name, detail);
    items.push(item);
  }
  element("results").replaceChildren(...items);
});

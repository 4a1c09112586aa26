// A chosen file as one Float32Array for each seed, in the shape that the model takes.

export async function readSeeds(file, model) {
  if (file.name.toLowerCase().endsWith(".npy")) return fromNumpy(await file.arrayBuffer(), model);
  return model.name === "image" ? [await fromPicture(file, model)] : fromTable(await file.text(), model);
}

function fromNumpy(buffer, { shape }) {
  const start = 10 + new DataView(buffer).getUint16(8, true);
  const header = new TextDecoder().decode(buffer.slice(10, start));
  const fits = new RegExp(`'<f4', 'fortran_order': False, 'shape': \\((\\d+, )?${shape.join(", ")},?\\)`);
  if (!fits.test(header)) throw new Error(`The model takes a float32 array of shape (seeds, ${shape.join(", ")}).`);
  const values = new Float32Array(buffer.slice(start));
  const size = shape.reduce((product, side) => product * side);
  return Array.from({ length: values.length / size }, (_, seed) => values.slice(seed * size, (seed + 1) * size));
}

async function fromPicture(file, { metadata }) {
  if (metadata.source !== "photo") throw new Error("This model takes reflectance, which a picture lacks. Give a .npy crop.");
  const { bands, size } = metadata.inputs.image;
  const picture = await createImageBitmap(file, { colorSpaceConversion: "none" });
  if (picture.width !== size || picture.height !== size) {
    throw new Error(`A crop is ${size} by ${size} pixels: one seed on black, at the scale of the training photos.`);
  }
  const canvas = new OffscreenCanvas(size, size).getContext("2d");
  canvas.drawImage(picture, 0, 0);
  const { data } = canvas.getImageData(0, 0, size, size);
  const area = size * size;
  const channel = (at) => metadata.wavelengths[bands[Math.floor(at / area)]] - 1; // bands 1, 2, 3 are R, G, B
  return Float32Array.from({ length: bands.length * area }, (_, at) => data[4 * (at % area) + channel(at)] / 255);
}

function fromTable(text, { metadata }) {
  const separator = ["\t", ";", ","].find((each) => text.split("\n")[0].includes(each));
  const cells = new RegExp(`${separator}(?=(?:[^"]*"[^"]*")*[^"]*$)`); // not inside quotes
  const number = (cell = "") => Number(cell.replaceAll('"', "").replace(",", ".").trim() || NaN);
  const [headings, ...rows] = text.split("\n").filter((line) => /\d/.test(line)).map((line) => line.split(cells));
  const columns = metadata.wavelengths.map((wavelength, band) => {
    const column = (headings ?? []).findIndex((heading) => Math.abs(number(heading) - wavelength) < 0.01);
    if (column < 0 && metadata.usable[band]) throw new Error(`The table has no column headed ${wavelength}.`);
    return column;
  });
  if (!rows.length) throw new Error("The table has no spectra under its headings.");
  return rows.map((row, seed) =>
    Float32Array.from(columns, (column, band) => {
      const value = metadata.usable[band] ? number(row[column]) : 0;
      if (!Number.isFinite(value)) throw new Error(`Seed ${seed + 1} has no number under ${headings[column]}.`);
      return value;
    }),
  );
}

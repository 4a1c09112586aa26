// A Seedcube model file on onnxruntime-web.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const FORMAT = 1;
const METADATA_FIELD = 14; // of ONNX's ModelProto
const OTHER_SCALE = 20;

ort.env.wasm.numThreads = 1; // threads need headers that a plain file server does not send

export async function loadModel(bytes) {
  const metadata = readMetadata(bytes);
  const [name, ...others] = Object.keys(metadata.inputs);
  if (others.length || !["spectra", "image"].includes(name)) {
    throw new Error(`This page gives a model one crop or one spectrum, and this one needs ${[name, ...others].join(" and ")}. Train with model.extras=false, or another model.`);
  }
  const { bands, size } = metadata.inputs[name];
  const shape = name === "image" ? [bands.length, size, size] : [metadata.wavelengths.length];
  const session = await ort.InferenceSession.create(bytes);

  async function classify(values) {
    const outputs = await session.run({ [name]: new ort.Tensor("float32", values, [1, ...shape]) });
    const probabilities = [...outputs.probabilities.data];
    const confidence = Math.max(...probabilities);
    const unknown = !(outputs.novelty.data[0] <= metadata.unknown_threshold);
    return { label: metadata.classes[probabilities.indexOf(confidence)], confidence, unknown };
  }

  function checkScale(seeds) {
    const counted = (value, band) => (name === "image" ? value !== 0 : metadata.usable[band]);
    const mean = (values) => values.reduce((sum, value) => sum + Math.abs(value), 0) / values.length;
    const level = seeds.map((values) => mean(values.filter(counted))).sort((a, b) => a - b)[seeds.length >> 1];
    if (!(level <= metadata.level * OTHER_SCALE && level >= metadata.level / OTHER_SCALE)) {
      throw new Error(`These values are near ${level.toPrecision(3)}, and the model was trained on values near ${metadata.level.toPrecision(3)}.`);
    }
  }

  return { metadata, name, shape, classify, checkScale, release: () => session.release() };
}

// onnxruntime-web does not give a model's metadata, so it is read from the file's outermost protobuf fields.
function readMetadata(bytes) {
  const text = (entry, number) => new TextDecoder().decode(fields(entry, number)[0]);
  const entry = fields(bytes, METADATA_FIELD).find((each) => text(each, 1) === "seedcube");
  if (!entry) throw new Error("This file is damaged, or is not a Seedcube model.");
  const description = text(entry, 2);
  if (description.match(/"format": (\d+)/)?.[1] > FORMAT) {
    throw new Error("This model is from a newer Seedcube. Use that version's page.");
  }
  if (crc32(bytes.subarray(0, -8)) !== parseInt(new TextDecoder().decode(bytes.subarray(-8)), 16)) {
    throw new Error("This file is damaged. Copy it again.");
  }
  return JSON.parse(description);
}

function crc32(bytes) {
  let sum = ~0;
  for (let at = 0; at < bytes.length; at++) {
    sum ^= bytes[at];
    for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (0xedb88320 & -(sum & 1));
  }
  return ~sum >>> 0;
}

function fields(bytes, number) {
  let at = 0;
  function varint() {
    let value = 0;
    for (let weight = 1; at < bytes.length; weight *= 128) {
      value += (bytes[at] & 127) * weight;
      if (bytes[at++] < 128) break;
    }
    return value;
  }
  const found = [];
  while (at < bytes.length) {
    const tag = varint();
    const length = varint();
    if (tag % 8 !== 2) continue; // a plain number
    if (tag === number * 8 + 2) found.push(bytes.subarray(at, at + length));
    at += length;
  }
  return found;
}

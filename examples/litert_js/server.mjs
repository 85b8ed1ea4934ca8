// LiteRT.js as a back end: opgrid run zips --command 'node examples/litert_js/server.mjs'
import { receiveBytes, receiveTensor, receiveWords, send, sendTensor } from "./wire.mjs";

const { litert, version } = await import("./litert.mjs");

// Its binding takes no other type at a model's inputs and outputs, and cannot resize an input.
const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };
const REFUSALS = /is not supported|does not match expected ranked tensor type/;

let model;
let started = 0n;
let nanoseconds = 0n;

function introduce() {
  send(["opgrid", 1, "litert-js"]);
  send(["version", "@litertjs/core", version]);
  send(["version", "node", process.versions.node]);
  send(["offers", "time"]);
  send(["ready"]);
}

async function load(size) {
  const bytes = receiveBytes(size);
  model?.delete();
  model = undefined;
  started = process.hrtime.bigint();
  model = await litert.loadAndCompile(bytes, { accelerator: "wasm" });
  nanoseconds = process.hrtime.bigint() - started;
  send(["ok"]);
}

async function invoke(count) {
  const given = Array.from({ length: count }, receiveTensor);
  const inputs = {};
  let outputs = {};
  try {
    started = process.hrtime.bigint();
    for (const { name, dtype, shape, bytes } of given) {
      if (!ARRAYS[dtype]) throw new Error(`an input of the type ${dtype} is not supported`);
      // It would fail to make this tensor, with an error that names no cause.
      if (shape.length > 1 && !bytes.length) throw new Error("an empty input is not supported");
      inputs[name] = new litert.Tensor(new ARRAYS[dtype](bytes.buffer), shape);
    }
    outputs = await model.run(inputs);
    const answers = Object.entries(outputs).map(([name, tensor]) => described(name, tensor));
    nanoseconds = process.hrtime.bigint() - started;
    send(["outputs", answers.length, "unknown"]);
    answers.forEach(sendTensor);
  } finally {
    for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
  }
}

function described(name, tensor) {
  const { buffer, byteOffset, byteLength } = tensor.toTypedArray();
  const { dtype, layout } = tensor.type;
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  return { name, dtype, shape: [...layout.dimensions], bytes };
}

for (;;) {
  const [verb, number] = receiveWords();
  try {
    if (verb === "opgrid") introduce();
    else if (verb === "load") await load(Number(number));
    else if (verb === "invoke") await invoke(Number(number));
    else if (verb === "time") send(["nanoseconds", nanoseconds]);
    else throw new Error(`unknown request ${verb}`);
  } catch (error) {
    // After a trap its memory cannot be trusted, so let opgrid record a crash and start anew.
    if (error instanceof WebAssembly.RuntimeError) throw error;
    const text = String(error?.message ?? error);
    send([REFUSALS.test(text) ? "unsupported" : "error"], Buffer.from(text));
  }
}

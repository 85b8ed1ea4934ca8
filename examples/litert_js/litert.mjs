// Loads LiteRT.js under Node, where it finds no browser.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";

const home = fileURLToPath(new URL("node_modules/@litertjs/core/", import.meta.url));
export const { version } = JSON.parse(readFileSync(join(home, "package.json"), "utf8"));

// It takes itself for a web worker, and fetches its WebAssembly loader with importScripts.
globalThis.self = globalThis;
globalThis.importScripts = (script) => {
  const source = `${readFileSync(script, "utf8")}\nreturn ModuleFactory;`;
  const loader = compileFunction(source, ["require", "__dirname", "__filename"]);
  globalThis.ModuleFactory = loader(createRequire(script), dirname(script), script);
  globalThis.Module = { wasmBinary: readFileSync(script.replace(/\.js$/, ".wasm")) };
};

export const litert = await import("@litertjs/core");
await litert.loadLiteRt(join(home, "wasm/"));

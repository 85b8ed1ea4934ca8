// The lines and tensors of opgrid's protocol, on stdin and stdout.
import { readSync, writeSync } from "node:fs";

// Whatever the runtime prints must go to stderr.
console.log = console.info = console.debug = console.error;

export function receiveBytes(size) {
  const bytes = new Uint8Array(size);
  for (let filled = 0; filled < size; ) {
    const count = readSync(0, bytes, filled, size - filled);
    if (count === 0) process.exit(0);
    filled += count;
  }
  return bytes;
}

export function receiveWords() {
  let line = "";
  while (!line.endsWith("\n")) line += String.fromCharCode(receiveBytes(1)[0]);
  return line.trim().split(" ").map(decodeURIComponent);
}

export function receiveTensor() {
  const [, name, dtype, , ...numbers] = receiveWords();
  const shape = numbers.map(Number);
  return { name, dtype, bytes: receiveBytes(shape.pop()), shape };
}

export function send(words, payload) {
  const line = (payload ? [...words, payload.length] : words).map(encodeURIComponent).join(" ");
  const message = Buffer.concat([Buffer.from(`${line}\n`), payload ?? Buffer.alloc(0)]);
  for (let sent = 0; sent < message.length; ) sent += writeSync(1, message, sent);
}

export function sendTensor({ name, dtype, shape, bytes }) {
  send(["tensor", name, dtype, shape.length, ...shape], bytes);
}

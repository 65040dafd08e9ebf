// As harness.c, for m1.wasm. It goes by the manifest, and gives the module nothing to import.
const fs = require("fs");
const [steps, seed, sample] = process.argv.slice(2);
const manifest = JSON.parse(fs.readFileSync("m1_manifest.json"));
const model = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("m1.wasm"))).exports;

let end = model.__heap_base.value;
const reserve = (bytes) => (end += Math.ceil(bytes / 8) * 8) - Math.ceil(bytes / 8) * 8;
const state = reserve(manifest.bytes.state);
const arrays = manifest.arrays.map(({ name, type, size }) => {
  const row = (size * type.match(/\d+/)[0]) / 8;
  return { name, row, start: reserve(row * steps) };
});
model.memory.grow(Math.ceil(end / 65536));
const memory = Buffer.from(model.memory.buffer);
if (arrays[0].name === "input") fs.readFileSync(0).copy(memory, arrays[0].start);

process.exitCode =
  model.m1_init(state, manifest.bytes.state, BigInt(seed), BigInt(sample)) ||
  model.m1_step(state, ...arrays.map(({ start }) => start)) ||
  model.m1_run(state, ...arrays.map(({ start, row }) => start + row), steps - 1);
for (const { name, start, row } of arrays) {
  if (name !== "input") process.stdout.write(memory.subarray(start, start + row * steps));
}
process.stdout.write(Buffer.alloc(4));

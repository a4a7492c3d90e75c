// A shop that takes deliveries, and prints the microseconds for each once it has had enough:
// node shop.js COUNT

import { createServer } from "node:http";

const count = Number(process.argv[2]);
let [seen, start] = [0, 0];

const server = createServer((request, response) => {
  if (++seen === 1) start = performance.now();
  if (seen === count) console.log(((performance.now() - start) * 1000) / (count - 1));
  request.resume().on("end", () => response.end());
}).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));

setTimeout(() => {
  throw new Error(`only ${seen} of ${count} deliveries came`);
}, 120_000);

import { readFileSync } from "node:fs";

import { defineConfig } from "vitest/config";

/** Imports a `.wasm` file as a compiled module, as Convex's bundler does. */
const wasm = {
  name: "wasm",
  enforce: "pre",
  load(path) {
    if (!path.endsWith(".wasm")) return null;
    const bytes = `Uint8Array.fromBase64("${readFileSync(path, "base64")}")`;
    return `export default new WebAssembly.Module(${bytes});`;
  },
};

export default defineConfig({
  plugins: [wasm],
  resolve: { conditions: ["convex"] },
  ssr: { resolve: { conditions: ["convex"] } },
  test: { environment: "edge-runtime", server: { deps: { inline: ["convex-test", "paidhook"] } } },
});

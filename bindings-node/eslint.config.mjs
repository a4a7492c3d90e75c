import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
// It needs the API of TypeScript 6, so package.json gives that the name `typescript`. `tsc` is 7.
import typescript from "typescript-eslint";

// It runs from the repository's root, so that it also covers the benchmarks and the examples.
export default defineConfig(
  globalIgnores(["**/.next", "**/_generated", "**/next-env.d.ts"]),
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["examples/**/*.{ts,tsx}", "bindings-node/test/**/*.{ts,mts,cts}"],
    extends: [typescript.configs.strict],
  },
  {
    files: ["bindings-node/ts/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: {
      parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname },
    },
  },
);

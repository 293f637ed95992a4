// Bundles the dashboard, and prints it as the C table that gateway/page_files.h declares.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** Their licences ask to travel with the code. */
function licences() {
  const texts = ["preact", "uplot", "cronstrue", "anser"].map(
    (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
  );

  return `/*\n${texts.join("\n")}*/`;
}

function bytesInC(bytes) {
  const lines = bytes.join(",").replace(/.{70,75},/g, "$&\n");

  return `{ (const unsigned char[]){\n${lines} }, ${bytes.length} }`;
}

function fileInC({ path, contents }) {
  const name = basename(path).replace("index.html", "");
  const tag = createHash("sha256").update(contents).digest("hex").slice(0, 16);
  const forms = [contents, gzipSync(contents, { level: 9 })].map(bytesInC);

  return `{ "/${name}", "${TYPES[extname(path)]}", "W/\\"${tag}\\"", ${forms.join(", ")} },`;
}

const { outputFiles } = buildSync({
  entryPoints: ["src/main.tsx", "src/index.html", "src/icon.svg"],
  loader: { ".html": "copy", ".svg": "copy" },
  footer: { js: licences() },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir: "unused",
  write: false,
});

console.log(`/* Made by gateway/ui/build.js. */
#include "gateway/page_files.h"

const struct page_file page_files[] = {
${outputFiles.map(fileInC).join("\n")}
{ 0 } };`);

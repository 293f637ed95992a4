export function log(message: string): void {
  process.stderr.write(`drover: ${message}\n`);
}

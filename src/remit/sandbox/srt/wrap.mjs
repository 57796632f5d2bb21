// Has sandbox-runtime write the command line that confines a command. Its own `srt` program would add write paths
// that no grant names, share them between runs, and report a command that was ended by SIGTERM as a success.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { module, wrapper, parameters } = JSON.parse(readFileSync(0, "utf8"));
// Every program is given by its full path. Without this it runs `which`, and gives up after a second on a busy machine.
globalThis.Bun = { which: (program) => program };
try {
  const library = await import(pathToFileURL(module));
  process.stdout.write(await library[wrapper](parameters));
} catch (error) {
  process.stderr.write(error.message);
  process.exitCode = 1;
}

// The files that a user chose, dropped or pasted, each as {name, file}, in the order of their names.

const byName = (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true });

export const namedFiles = (files) => [...files].map((file) => ({ name: file.name, file })).sort(byName);

/** A folder gives all the files under it, but for hidden ones. */
async function filesUnder(entry) {
  if (entry.isFile)
    return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [reader, children] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;)
    children.push(...some);
  const visible = children.filter(({ name }) => !name.startsWith("."));
  return (await Promise.all(visible.map(filesUnder))).flat();
}

export async function droppedFiles({ items }) {
  const found = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesUnder(entry) : namedFiles([item.getAsFile()]);
    });
  return (await Promise.all(found)).flat().sort(byName);
}

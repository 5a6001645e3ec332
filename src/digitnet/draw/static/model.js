// Unpacks what description.py made of a model.

function fromBase64(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  return bytes;
}

export const unpackFloats = (text) => new Float32Array(fromBase64(text).buffer);

/** A layer has `weights` (units × inputs) and `bias`; with BatchNorm, also `mean`, `spread`, `gain` and `shift`. */
function unpackLayer({ arrays, ...layer }) {
  for (const [name, text] of Object.entries(arrays)) layer[name] = unpackFloats(text);
  return layer;
}

async function unpackExamples({ pixels, ...examples }, size) {
  const stream = new Blob([fromBase64(pixels)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return { ...examples, images: examples.labels.map((_, n) => bytes.subarray(n * size, (n + 1) * size)) };
}

export async function unpackModel(packed) {
  const size = packed.shape[0] * packed.shape[1];
  const members = packed.members.map((layers) => layers.map(unpackLayer));
  return {
    ...packed,
    members,
    layers: members[0], // of a committee, the first network is shown
    widths: [size, ...members[0].map((layer) => layer.bias.length)],
    examples: packed.examples && (await unpackExamples(packed.examples, size)),
  };
}

// Messages, as in Python: the English text is the key, and {name} or {name:,} is a gap in it.

let translations = {};

export const setWords = (words) => (translations = words);

const fillGaps = (text, values) =>
  (translations[text] ?? text).replace(/\{(\w+)(:,)?\}/g, (_, name, commas) =>
    commas ? values[name].toLocaleString("en") : values[name],
  );

export const msg = (text, values = {}) => fillGaps(text, values);

export const plural = (one, many, count, values = {}) =>
  fillGaps(count === 1 ? one : many, { count, ...values });

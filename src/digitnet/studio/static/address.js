// The address holds the tab, the language and the Train tab's settings, so that it can be shared.

const query = () => new URLSearchParams(location.search);

function write(parameters, hash = location.hash) {
  const search = String(parameters).replaceAll("%2C", ",");
  history.replaceState(null, "", `${location.pathname}${search && "?"}${search}${hash}`);
}

export const address = {
  get tab() {
    return location.hash.slice(1);
  },
  set tab(name) {
    write(query(), `#${name}`);
  },
  get language() {
    return query().get("lang");
  },
  set language(name) {
    write(new URLSearchParams({ ...this.experiment, lang: name }));
  },
  get experiment() {
    const { lang, ...rest } = Object.fromEntries(query());
    return rest;
  },
  set experiment(values) {
    write(new URLSearchParams(this.language ? { ...values, lang: this.language } : values));
  },
};

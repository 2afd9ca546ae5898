// Matches a device's locale to those that a message has, by the aliases and likely scripts that `Intl` has from CLDR.

const maxTagChars = 64;
const maxRememberedLocales = 2000;
/** CLDR makes es-419 the parent of Spanish in the Americas. These are its other Spanish-speaking regions. */
const spanishOutsideAmericas = new Set(['ES', 'EA', 'IC', 'GQ', 'PH']);
/** Norwegian is reported as `no` or as Bokmål, `nb`. CLDR matches them, and falls back from Nynorsk to them. */
const relatedLanguages: Record<string, string[]> = { no: ['nb'], nb: ['no'], nn: ['no', 'nb'] };

/** A locale as a lower-case language tag, from the spellings of Java, Android resources, POSIX and Accept-Language. */
export function tagOf(locale: string): string {
  return locale
    .trim()
    .slice(0, maxTagChars)
    .toLowerCase()
    .replace(/^b\+/, '')
    .replace(/[_+]/g, '-')
    .replace(/^([a-z]+)(-\w+|-)-#([a-z]{4}).*/, '$1-$3$2')
    .replace(/^([a-z]+)([^.@]*).*@latin$/, '$1-latn$2')
    .replace(/[.@,;#].*/s, '')
    .replace(/-r([a-z]{2})$/, '-$1')
    .replace(/-+$/, '');
}

const withoutLastPart = (tag: string) => tag.slice(0, Math.max(0, tag.lastIndexOf('-')));

/** The longest start of a tag that is well formed, with retired codes such as `iw` replaced. */
function parse(tag: string): Intl.Locale | undefined {
  for (let start = tag; start; start = withoutLastPart(start)) {
    try {
      return new Intl.Locale(start);
    } catch {
      // The next round tries without the last part.
    }
  }
  return undefined;
}

/** Higher for a narrower locale: a language, then with a script, a group of regions, a region, and a variant. */
export function specificityOf(name: string): number {
  const tag = tagOf(name);
  const { script, region } = parse(tag) ?? {};
  const regionRank = region === undefined ? 0 : /\d/.test(region) ? 2 : 4;
  const otherParts = tag.split('-').length - [true, script, region].filter(Boolean).length;
  return (script ? 1 : 0) + regionRank + otherParts * 8;
}

/** The tags that suit a locale, the best first. Another region's text never does: `en-US` must not get `en-GB`. */
function candidatesFor(tag: string): string[] {
  const candidates = [tag];
  const locale = parse(tag);
  if (!locale || tag.startsWith('und')) return candidates;
  const { language, region } = locale;
  const { script } = locale.maximize();
  const addRegion = (name: string | undefined) => {
    if (name === undefined) return;
    candidates.push(`${language}-${script}-${name}`);
    // zh-HK implies Traditional Chinese, so it does not suit zh-Hans-HK.
    if (new Intl.Locale(language, { region: name }).maximize().script === script)
      candidates.push(`${language}-${name}`);
  };
  candidates.push(locale.baseName);
  addRegion(region);
  if (language === 'es' && region && !spanishOutsideAmericas.has(region)) addRegion('419');
  candidates.push(`${language}-${script}`);
  const likelyRegion = new Intl.Locale(language, { script }).maximize().region;
  // Chinese is commonly keyed as zh-CN and zh-TW, which then stand for its two scripts.
  const isChinese = language === 'zh';
  if (isChinese && script === 'Hant') addRegion(likelyRegion);
  candidates.push(language, ...(relatedLanguages[language] ?? []));
  if (isChinese || region === undefined) addRegion(likelyRegion);
  return candidates.map((candidate) => candidate.toLowerCase());
}

export class LocaleMatcher {
  /** The names that it was given, by their tags both as written and in CLDR's spelling. */
  readonly #names = new Map<string, string>();
  /** An audience has few spellings and many rows, and `Intl` is too slow to ask for each row. */
  readonly #remembered = new Map<string, string | undefined>();

  constructor(names: Iterable<string>) {
    for (const name of names) {
      const tag = tagOf(name);
      this.#names.set(tag, name);
      const standard = parse(tag)?.toString().toLowerCase();
      const isWhole = standard?.split('-').length === tag.split('-').length;
      if (standard && isWhole && !this.#names.has(standard)) this.#names.set(standard, name);
    }
  }

  /** The name that suits a locale best, if any does. */
  match(locale: string): string | undefined {
    const known = this.#remembered.get(locale);
    if (known !== undefined || this.#remembered.has(locale)) return known;
    const tag = candidatesFor(tagOf(locale)).find((candidate) => this.#names.has(candidate));
    const name = tag === undefined ? undefined : this.#names.get(tag);
    if (this.#remembered.size < maxRememberedLocales && locale.length <= maxTagChars)
      this.#remembered.set(locale, name);
    return name;
  }
}

// Stems in Snowball's languages other than English and Russian. Each is marked with its language, as in
// `german:haus`, so it matches only text in that language and never disturbs a search in another.
import { stemmerOf } from "./stems.ts";
import { STOP_WORDS } from "./stop-words.ts";

/** What shows that a text is in a language: its commonest words, and its own letters. */
const SIGNS: Record<string, [words: string, letters?: RegExp]> = {
  arabic: ["في من على إلى عن أن هل ما هذا هذه", /\p{sc=Arabic}/u],
  armenian: ["և է են որ այս", /\p{sc=Armenian}/u],
  basque: ["eta da ez bat du dira ditu dute ere baina edo izan behar hau zen dago"],
  catalan: ["el la els les de del dels i que és per amb un una en no al als es són més aquest", /[àèòç]/],
  czech: ["a se na je že v ve z pro jsou není jak ale po od nebo který bude při byl", /[řěůčšžý]/],
  danish: ["og i at det er en et til af på for med den de ikke der som har skal kan jeg hvad", /[æøå]/],
  dutch: ["de het een en van is dat op te in voor met niet zijn aan er ook wordt worden bij ik naar hoe"],
  finnish: ["ja on ei että se oli ovat kun tai myös mutta jos kuin joka tämä voi mitä olla", /ää|yö|[äö]$/],
  french: [
    "le la les de des du un une et est en que qui pour dans pas sur au aux ce sont avec il je nous vous l d",
    /[éèêàçœ]/,
  ],
  german: [
    "der die das und ist nicht ein eine einen den dem des mit für von zu im in auf sind ich wir sie wird werden wie bei hat haben",
    /[äöüß]/,
  ],
  hungarian: ["a az és hogy nem egy is van meg ez de csak már vagy kell volt", /[őűáéöü]/],
  irish: ["an na agus ar ag is tá le go sa bhí ní sé atá don"],
  italian: ["il lo la i gli le di del della dei e è che un una per in con non sono al nel si ha", /[àèìòù]/],
  norwegian: ["og i å det er en et til av på for med den de ikke som har skal kan jeg hva", /[æøå]/],
  portuguese: ["o a os as de do da dos das e é que um uma para em no na com não são por se foi", /[ãõçêáé]/],
  romanian: ["și şi de la în cu un o este sunt pe nu că pentru din care se al au", /[ăâîșțţ]/],
  slovene: ["in je na se za da so v z ki pa ne bo tudi ali kot pri sem", /[čšž]/],
  spanish: ["el la los las de del y es que un una para en con no son por se al su lo está hay", /[ñáéíóú]/],
  swedish: ["och i att det är en ett till av på för med den de inte som har ska kan jag vad", /[åäö]/],
  tamil: ["ஒரு மற்றும் இந்த என்று", /\p{sc=Tamil}/u],
  turkish: ["ve bir bu için ile da de çok ne daha olarak var mi değil gibi her", /[ğşıçöü]/],
};
const LANGUAGES = Object.entries(SIGNS).map(([name, [words, letters]]) => ({
  name,
  words: new Set(words.split(" ")),
  letters,
  stem: stemmerOf(name),
}));
type Language = (typeof LANGUAGES)[number];

const COMMON_WORDS = new Set(LANGUAGES.flatMap(({ words }) => [...words]));

const SAMPLE_WORDS = 200;
/** Close relatives share most signs, so each language with this share of the best one's counts too. */
const CLOSE_SHARE = 0.75;
const MAX_LANGUAGES = 4;

/** The languages that these words are likelier to be in than English. */
export function languagesOf(words: string[]): Language[] {
  const sample = words.slice(0, SAMPLE_WORDS);
  const english = sample.filter((word) => STOP_WORDS.has(word)).length;
  const telling = sample.filter((word) => COMMON_WORDS.has(word) || /[^a-z]/.test(word));
  if (telling.length <= english) return [];
  const votes = LANGUAGES.map((language) => ({
    language,
    count: telling.filter((word) => language.words.has(word) || language.letters?.test(word)).length,
  })).sort((a, b) => b.count - a.count);
  return votes
    .filter(({ count }) => count > english && count >= CLOSE_SHARE * (votes[0]?.count ?? 0))
    .slice(0, MAX_LANGUAGES)
    .map(({ language }) => language);
}

/** A language's commonest words have no stem, so they match nothing. */
export function stemsIn(word: string, languages: Language[] = LANGUAGES): string[] {
  return languages.filter(({ words }) => !words.has(word)).map(({ name, stem }) => `${name}:${stem(word)}`);
}

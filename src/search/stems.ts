// Snowball's stems, and the inflections that it cannot join by cutting an ending.
import { createRequire } from "node:module";
import type Snowball from "snowball-stemmers";

/** Each word, then its irregular forms. Those that are as often another word, such as `left` and `rose`, are left out. */
const IRREGULAR = `become became, begin began begun, blow blew blown, break broke broken, bring brought, build built,
buy bought, catch caught, child children, choose chose chosen, come came, deal dealt, dig dug, do done, draw drew drawn,
drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found,
fly flew flown, foot feet, forbid forbade forbidden, forget forgot forgotten, freeze froze frozen, get got gotten,
give gave given, go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept,
know knew known, lead led, learn learnt, lend lent, lose lost, make made, man men, mean meant, meet met, mouse mice,
pay paid, person people, ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent,
shake shook shaken, shoot shot, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent,
stand stood, steal stole stolen, stick stuck, swim swam swum, take took taken, teach taught, tell told, think thought,
throw threw thrown, tooth teeth, understand understood, wake woke woken, wear wore worn, win won, woman women,
write wrote written,
день дня дню днем дни дней дням днях, друг друзья друзей друзьям друзьями друзьях, год лет,
ребенок дети детей детям детьми детях, человек люди людей людям людьми людях,
время времени временем времена, имя имени именем имена, мать матери матерью, дочь дочери дочерью, деньги денег,
письмо писем, уровня уровень, камня камень, церкви церковь церковью, павла павел`;

const BASE_FORMS = new Map(
  IRREGULAR.split(/,\s/).flatMap((line) => {
    const [base = "", ...forms] = line.split(" ");
    return forms.map((form) => [form, base]);
  }),
);

function remembering(cut: (word: string) => string, most: number = 50_000): (word: string) => string {
  const known = new Map<string, string>();
  return (word) => {
    let stem = known.get(word);
    if (stem === undefined) {
      if (known.size >= most) known.clear();
      stem = cut(word) || word;
      known.set(word, stem);
    }
    return stem;
  };
}

/** The library is loaded, and a language's tables are built, when they are first used. */
function snowball(language: string): (word: string) => string {
  let stemmer: ReturnType<typeof Snowball.newStemmer> | undefined;
  return (word) => {
    stemmer ??= (createRequire(import.meta.url)("snowball-stemmers") as typeof Snowball).newStemmer(language);
    return stemmer.stem(word);
  };
}

const englishStem = snowball("english");
const russianStem = snowball("russian");

/** Snowball takes the end of кредит for a verb's, but not in кредиты. Cutting until nothing goes joins them. */
function russianRoot(word: string): string {
  const stem = russianStem(word);
  return stem && stem !== word ? russianRoot(stem) : word;
}

/** The vowel that comes and goes in список and списка. */
const FLEETING = /(?<=[аеиоуыэюя].*[^аеиоуыэюя])[ое](?=[кц]$)/;

export const english = remembering((word) => englishStem(BASE_FORMS.get(word) ?? word));
export const russian = remembering((word) => russianRoot(BASE_FORMS.get(word) ?? word).replace(FLEETING, ""));

export function stemmerOf(language: string): (word: string) => string {
  return remembering(snowball(language), 5000);
}

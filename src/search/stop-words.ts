// Indexed like any other word, but left out of a query that has something better.

const ENGLISH = `a about after again all also am an and any are as at be because been before being both but by can could d
did do does doing don during each for from had has have having he her here hers herself him himself his how i if in into is
it its itself just ll m me might more most my myself no nor not of off on once only or other our ours out over own re s same
shall she should so some such t than that the their theirs them themselves then there these they this those through to too
under until up us ve very was we were what when where which while who whom whose why will with would you your yours`;

const RUSSIAN = `а без бы был была были было быть в вам вас во вот все всего вы где да для до его ее ей ему если есть еще же
за зачем и из или им их к как какая какие каким каких какого какое каком какой какую кем когда кого кому который которая
которые кто куда ли меня мне мы на над нам нас не него нее нет ни них но ну о об он она они оно от откуда по под почему при
про с сколько со так такое там тебе тебя то тоже только тот ты у уже чего чей чем что чтобы эта эти это этого этой этом этот я
будет будут какими какому каков какова каково каковы ком которого которое которой котором которую которых между насколько
свое своего своей свои своих свой свою скольких чему чье чьи чья этих эту`;

export const STOP_WORDS: ReadonlySet<string> = new Set(`${ENGLISH} ${RUSSIAN}`.split(/\s+/));

export const CHINESE_QUESTION_WORDS =
  /[为為]什[么麼]|什[么麼][时時]候|什[么麼]|怎[么麼][样樣]?|怎[样樣]|如何|多少|哪[一]?[个個些里裡儿兒种種位]?|[请請][问問]|[谁誰吗嗎呢]/g;

/** These are searched for, but a text that shares nothing else with a question is not about it. */
export const COMMON_WORDS = `get got give go take make need want use know tell find see look say ask help please like try come
put keep let must may many much new good way thing something anything someone anyone people person one time today now
company team employee staff policy rule information question possible available allowed able
公司 我们 你们 可以 可能 需要 应该 是否 一下 一个 这个 那个 没有 问题 知道 员工 相关 有关 规定 情况 时候 现在 今天 使用 进行 获得 申请
можно нужно надо могу хочу получить сделать компания сотрудник вопрос`;

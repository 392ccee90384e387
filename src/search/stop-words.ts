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

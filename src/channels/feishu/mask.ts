// Hides the details that an organisation's data-loss filter refuses, so that the rest of an answer gets through.

const EMAIL = /(?<![\w.%+-])([\w.%+-])[\w.%+-]*@(?=[a-z\d-]+\.[a-z\d])/gi;
/** Phone, identity and card numbers however they are grouped, and China's five-digit hotlines. */
const NUMBER = /(?<!\d)(?:\d(?:[ ()-]{0,2}\d){6,}[xX]?|(?:95|96|10|12)\d{3}(?!\d))/g;
const DATE = /^\d{4}-\d\d-\d\d(?: \d\d)?$/;

/**
 * Returns versions of the text with more and more hidden: first e-mail addresses, then long numbers too. Each
 * differs from the last.
 */
export function maskedForms(text: string): string[] {
  const withoutEmails = text.replace(EMAIL, "$1•••(at)");
  const withoutNumbers = withoutEmails.replace(NUMBER, (number) =>
    DATE.test(number) ? number : `•••${number.slice(-2)}`,
  );
  return [...new Set([text, withoutEmails, withoutNumbers])].slice(1);
}

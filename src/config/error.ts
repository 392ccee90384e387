/** Something that the operator must fix. The message names the fix and is shown without a stack. */
export class SetupError extends Error {}

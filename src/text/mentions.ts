/** How the model mentions someone: `[Ann](mention:ou_1)`. The groups are the name and the platform's id. */
export const MENTION = /@?\[@?([^[\]\n]{0,100})\]\(mention:([^\s()]{1,200})\)/g;

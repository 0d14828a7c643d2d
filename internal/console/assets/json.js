// Reads and lays out JSON without changing a digit of it, or the order of its keys.

// JavaScript moves a key that is a whole number to the front, so such a key is read with one more # before it.
const beforeNumericKey = /[{,]\s*"(?=#*\d+"\s*:)/g;
const markedKey = /^#(?=#*\d+$)/;

/** @param {Values} marked */
function inOrder(marked) {
  if (!Object.keys(marked).some((key) => markedKey.test(key))) return marked;
  const entries = new Map(Object.entries(marked).map(([key, value]) => [key.replace(markedKey, ""), value]));
  return new Proxy(Object.fromEntries(entries), { ownKeys: () => [...entries.keys()] });
}

/** A number that JavaScript would respell, such as 3.0 or 2^63, is kept as it was written. @param {string} text */
export const parseExact = (text) =>
  JSON.parse(text.replace(beforeNumericKey, "$&#"), (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : isObject(value) ? inOrder(value) : value);

/** @param {unknown} value @returns {value is Values} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

const tokens = /"(?:[^"\\]|\\.)*"|[[{]\s*[\]}]|[[\]{},:]|[^\s[\]{},:]+/g;
const deepest = 32;

/** Splits JSON into indented lines of classed tokens. It gives nothing for other text. @param {string} text */
export function layOut(text) {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  /** @type {{kind?: string, text: string}[][]} */
  const lines = [[]];
  let depth = 0;
  const breakLine = () => lines.push([{ text: "  ".repeat(Math.min(depth, deepest)) }]);
  (text.match(tokens) ?? []).forEach((token, i, all) => {
    if (token === "}" || token === "]") {
      depth--;
      breakLine();
    }
    const kind = all[i + 1] === ":" ? "key" : token[0] === '"' ? "string" : /^[\w-]/.test(token) ? "literal" : undefined;
    lines[lines.length - 1].push({ kind, text: token === ":" ? ": " : token });
    if (token === "{" || token === "[") depth++;
    if (token === "{" || token === "[" || token === ",") breakLine();
  });
  return lines;
}

const plainInYaml = /^(?!(true|false|null)$)[A-Za-z_$](?!.*(: | #))[^\p{C}\u2028\u2029]*(?<![\s:])$/u;

/** @param {unknown} value */
function yamlScalar(value) {
  if (typeof value !== "string") return JSON.stringify(value);
  if (plainInYaml.test(value)) return value;
  return /[\p{C}\u2028\u2029]/u.test(value) ? JSON.stringify(value) : `'${value.replaceAll("'", "''")}'`;
}

/** Shows settings as a flow file would have them. @param {unknown} value @returns {string} */
export function toYaml(value) {
  /** @param {unknown} inner */
  const isBlock = (inner) => (isObject(inner) || Array.isArray(inner)) && Object.keys(inner).length > 0;
  /** @param {unknown} inner */
  const indented = (inner) => toYaml(inner).replaceAll("\n", "\n  ");
  if (!isBlock(value)) return yamlScalar(value);
  if (Array.isArray(value)) return value.map((item) => "- " + indented(item)).join("\n");
  return Object.entries(Object(value)).map(([name, inner]) => yamlScalar(name) + (isBlock(inner) ? ":\n  " : ": ") + indented(inner)).join("\n");
}

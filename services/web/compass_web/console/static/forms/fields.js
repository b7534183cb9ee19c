// What a person has put into a form, as against what the server drew.

// The fields that a send empties.
export const SPENT = ":not([data-sticky])";
const MESSAGES = ["text", "data", "body"];

const isCheckable = (field) => field.matches("[type=checkbox], [type=radio]");
const keyOf = (field) => (isCheckable(field) ? `${field.name}=${field.value}` : field.name);
const fieldsOf = (form) => [...form.elements].filter(isField);

export const isField = (node) => node.matches("input[name]:not([type=hidden]), textarea[name], select[name]");

function valueOf(field) {
  if (field.type === "file") return [...field.files];
  return isCheckable(field) ? field.checked : field.value;
}

function startOf(field) {
  if (field.options) return ([...field.options].find((each) => each.defaultSelected) ?? field.options[0])?.value ?? "";
  return isCheckable(field) ? field.defaultChecked : field.defaultValue;
}

function setValue(field, value) {
  if (field.type === "file") {
    const chosen = new DataTransfer();
    for (const file of value) chosen.items.add(file);
    field.files = chosen.files;
  } else field[isCheckable(field) ? "checked" : "value"] = value;
}

function setStart(field, value) {
  const shown = valueOf(field);
  if (field.options) for (const each of field.options) each.defaultSelected = each.value === value;
  else field[isCheckable(field) ? "defaultChecked" : "defaultValue"] = value;
  if (valueOf(field) !== shown) setValue(field, shown);
}

export const isChanged = (field) => (field.type === "file" ? field.files.length > 0 : valueOf(field) !== startOf(field));

export function showStart(field) {
  if (isChanged(field)) setValue(field, startOf(field));
}

const byKey = (fields) => Object.fromEntries(fields.map((field) => [keyOf(field), valueOf(field)]));

export const shownIn = (form) => byKey(fieldsOf(form));

// The values of the changed fields, of those that match `among`.
export const typedInto = (form, among = "*") => byKey(fieldsOf(form).filter((field) => field.matches(among) && isChanged(field)));

export function fill(form, typed) {
  for (const field of fieldsOf(form)) if (keyOf(field) in typed) setValue(field, typed[keyOf(field)]);
}

export function refill(form, typed) {
  form.reset();
  fill(form, typed);
}

// Makes these the values that the fields started from. What the fields show stays.
export function rebase(form, values) {
  for (const field of fieldsOf(form)) if (keyOf(field) in values) setStart(field, values[keyOf(field)]);
}

// Each field's name and starting value, as the form would have sent them untouched.
export function startingValues(form) {
  const sendable = fieldsOf(form).filter((field) => !isCheckable(field) || field.defaultChecked);
  return sendable.map((field) => [field.name, isCheckable(field) ? field.value : startOf(field)]);
}

// What was changed since `sent` went stays.
export function without(typed, sent) {
  const isSame = (value, other) => JSON.stringify(value, ["name", "size"]) === JSON.stringify(other, ["name", "size"]);
  return Object.fromEntries(Object.entries(typed).filter(([key, value]) => !isSame(value, sent[key])));
}

// Two fillings of one form as one. Texts and files are joined; of two options, the first counts.
export function joined(first, second) {
  const both = { ...second, ...first };
  for (const [key, value] of Object.entries(second)) {
    if (!(key in first)) continue;
    if (Array.isArray(value)) both[key] = [...first[key], ...value];
    else if (MESSAGES.includes(key)) both[key] = `${first[key]}\n${value}`;
  }
  return both;
}

export const storable = (typed) => Object.fromEntries(Object.entries(typed).filter(([, value]) => !Array.isArray(value)));

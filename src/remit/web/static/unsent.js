// Keeps answers, replies and ticks that have not been sent, through a reload, Back, or a press on another button.
// Also counts ticks, and works the "tick all" box.

const textKey = (box) => `typed ${box.form.getAttribute("action")}`;
const listTicks = (form) => [...form.querySelectorAll("input[name=seen]")];

function showTicks(form) {
  const boxes = listTicks(form);
  const ticked = boxes.filter((box) => box.checked);
  Object.assign(form.querySelector("[data-tick-all]"), {
    checked: ticked.length === boxes.length,
    indeterminate: ticked.length > 0 && ticked.length < boxes.length,
  });
  form.querySelector("output").value = `${ticked.reduce((sum, box) => sum + Number(box.dataset.tasks), 0)} ticked`;
}

// A tick is kept by its value, which names exactly what was shown. A draft that has changed gets none.
function saveTicks(form) {
  for (const box of listTicks(form)) {
    if (box.checked) sessionStorage.setItem(`ticked ${box.value}`, "yes");
    else sessionStorage.removeItem(`ticked ${box.value}`);
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".answer textarea")) sessionStorage.setItem(textKey(target), target.value);
  if (!target.form?.matches("[data-ticks]")) return;
  if ("tickAll" in target.dataset) for (const box of listTicks(target.form)) box.checked = target.checked;
  showTicks(target.form);
  saveTicks(target.form);
});

// If the server turns a form down, its answer has all that was sent.
addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (defaultPrevented) return;
  for (const box of form.querySelectorAll("textarea")) sessionStorage.removeItem(textKey(box));
  for (const box of listTicks(form)) sessionStorage.removeItem(`ticked ${box.value}`);
});

for (const box of document.querySelectorAll(".answer textarea")) box.value ||= sessionStorage.getItem(textKey(box)) ?? "";
for (const form of document.querySelectorAll("form[data-ticks]")) {
  for (const box of listTicks(form)) box.checked ||= `ticked ${box.value}` in sessionStorage;
  showTicks(form);
  saveTicks(form);
}

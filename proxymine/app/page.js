// A file that is too large is refused here, before any of it is sent. The server would refuse it too.
const limits = document.querySelector("header").dataset;
document.addEventListener("change", event => {
  const field = event.target;
  if (field.type !== "file") return;
  const place = field.closest(".shiny-input-container");
  place.querySelector(".problem")?.remove();
  if (![...field.files].some(file => file.size > Number(limits.mostBytes))) return;
  event.stopPropagation();
  field.value = "";
  const said = Object.assign(document.createElement("p"), { className: "problem", role: "alert", textContent: limits.tooLarge });
  place.append(said);
}, true);

// A question that stopped the run is brought into view, and takes the keyboard's focus.
$(document).on("shiny:value", event => {
  if (event.name.startsWith("problem_") && event.value) setTimeout(() => event.target.querySelector(".problem")?.focus(), 200);
});

import { type JSX, options, render } from "preact";
import { session, signIn } from "./api";
import { visible } from "./format";
import { Frame } from "./frame";
import { route } from "./route";
import { SignIn } from "./screens/sign-in";
import { useShared } from "./shared";
import "./style/index.css";

// Preact never reads text as markup.  This adds the same care for control characters, everywhere.
options.vnode = (node) => {
  const text: unknown = node.props;

  if (typeof text === "string") Object.assign(node, { props: visible(text) });
};

/** The link of "droverctl web".  Its code is taken out of the address and the history at once. */
async function followLink(): Promise<void> {
  const code = /^#login=(.+)$/.exec(location.hash)?.[1];

  if (!code) return;
  history.replaceState(null, "", "#/");
  await signIn({ code });
}

function Page(): JSX.Element {
  const current = useShared(session);

  return current ? <Frame key={current.key} session={current} /> : <SignIn />;
}

route.listen(followLink);
await followLink();
render(<Page />, document.body);

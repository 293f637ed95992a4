import type { JSX } from "preact";
import { signIn, signInNote } from "../api";
import { sentence } from "../format";
import { valuesOf } from "../parts/dialog";
import { useShared } from "../shared";

export function SignIn(): JSX.Element {
  const note = useShared(signInNote);

  return (
    <main class="sign-in">
      <img src="icon.svg" alt="" />
      <h1>Sign in to Drover</h1>
      {note && (
        <div class="notice warn" role="alert">
          {sentence(note)}
        </div>
      )}
      <form
        class="card"
        onSubmit={(event) => signIn({ token: valuesOf(event).token?.trim() ?? "" })}
      >
        <p>On the host, this prints a link that signs you in:</p>
        <pre>droverctl web</pre>
        <div class="field">
          <label for="token">Or use a token with the role read or operate</label>
          <input id="token" name="token" type="password" required autocomplete="current-password" />
        </div>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}

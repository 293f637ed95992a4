-- What fields_check(), job_check() and job_name() of proto/ do, for jobs submitted from SQL.
-- Names in capitals come from generate_sql.c, so a new option needs no change here.
-- tests/cases/admission.jsonl holds the C and the SQL together.

-- name: check_routines

-- Returns an option's row of job_fields, or NULL.  This is not a view, because replacing a view
-- waits for every open transaction that has read it, and holds up all others meanwhile.
CREATE OR REPLACE FUNCTION job_option(key text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
	SELECT {{JOB_FIELDS}}::jsonb -> key
$$;

CREATE OR REPLACE FUNCTION refusal(code text, message text) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
	SELECT jsonb_build_object('error', jsonb_build_object('code', code, 'message', message))
$$;

-- Turns 3.0 into 3 in an option that takes whole numbers, since some languages cannot tell them
-- apart.
CREATE OR REPLACE FUNCTION normalize_number(key text, value jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
	IF job_option(key) ->> 'type' IS DISTINCT FROM 'integer' THEN
		RETURN value;
	ELSIF jsonb_typeof(value) = 'array' AND strpos(value::text, '.') > 0 THEN
		RETURN (SELECT jsonb_agg(
				CASE jsonb_typeof(e) WHEN 'number' THEN normalize_number(key, e) ELSE e END)
			FROM jsonb_array_elements(value) e);
	ELSIF jsonb_typeof(value) = 'number' THEN
		IF value::numeric % 1 = 0 THEN RETURN to_jsonb(trunc(value::numeric)); END IF;
	END IF;
	RETURN value;
END $$;

-- Checks one value, or one element of a list, against its option f.  This and the other checks
-- return a refusal, or NULL if all is well.
CREATE OR REPLACE FUNCTION check_option(key text, f jsonb, value jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
	body text := value #>> '{}';
	type text := f ->> 'type';
	json_type text := CASE type WHEN 'integer' THEN 'number' ELSE type END;
	lowest bigint := f -> 'min';
	highest bigint := f -> 'max';
BEGIN
	IF type <> 'any' AND jsonb_typeof(value) <> json_type THEN
		RETURN refusal('invalid', format('%s: must be of the JSON type %s', key, json_type));
	ELSIF type IN ('string', 'any')
	AND octet_length(body) + 2 * (type = 'any')::integer > highest THEN
		RETURN refusal('too_large', format('%s: is over %s bytes', key, highest));
	ELSIF type = 'any' THEN
		IF jsonb_path_exists(value, 'strict $.**{ {{JSON_DEPTH_MAX}} }
			? (@.type() == "array" || @.type() == "object")') THEN
			RETURN refusal('too_large',
				format('%s: is nested over %s deep; flatten it', key, {{JSON_DEPTH_MAX}}));
		ELSIF jsonb_path_exists(value,
			'strict $.** ? (@.type() == "number" && @.abs() > 9223372036854775807)') THEN
			RETURN refusal('invalid', key || ': holds a number of over 63 bits; quote it');
		END IF;
	ELSIF json_type = 'number' THEN
		IF (body::numeric NOT BETWEEN lowest AND highest AND NOT (body = '0' AND f ? 'zero'))
		OR (type = 'integer' AND strpos(body, '.') > 0) THEN
			RETURN refusal('invalid', format('%s: must be a%s number from %s to %s', key,
				CASE type WHEN 'integer' THEN ' whole' END, lowest, highest));
		END IF;
	ELSIF type = 'string' AND octet_length(body) < lowest THEN
		RETURN refusal('invalid', key || ': must not be empty');
	ELSIF NOT f -> 'choices' ? body THEN
		RETURN refusal('invalid', format('%s: must be one of %s', key, f -> 'choices'));
	ELSIF body !~ (f ->> 'pattern') THEN
		RETURN refusal('invalid', format('%s: must be %s', key, f ->> 'form'));
	ELSIF type = 'object' THEN
		IF EXISTS (SELECT FROM jsonb_each(value) e
			WHERE e.key !~ '^[^=]+$' OR jsonb_typeof(e.value) <> 'string') THEN
			RETURN refusal('invalid', key || ': must be a map of names to strings');
		END IF;
	END IF;
	RETURN NULL;
END $$;

-- This avoids jsonb_path_query(), whose time grows with the square of its rows.
CREATE OR REPLACE FUNCTION count_of(j jsonb, path jsonpath) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$
	SELECT jsonb_array_length(jsonb_path_query_array(j, path))
$$;

-- Whether the job has more values than fit into a message.  A map's keys count as values.
CREATE OR REPLACE FUNCTION has_too_many_values(j jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
	SELECT count_of(j, 'strict $.** ? (@.type() == "array" || @.type() == "object").type()')
			> {{JOB_CONTAINERS_MAX}}
		OR count_of(j, 'strict $.**.type()')
			+ count_of(j, 'strict $.** ? (@.type() == "object").*.type()') > {{JOB_VALUES_MAX}}
$$;

-- Counting is slow, and needless in a job that is too short to hold so many.
CREATE OR REPLACE FUNCTION is_too_large(j jsonb) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
	size bigint := octet_length(j::text);
BEGIN
	IF size <= least({{JOB_VALUES_MAX}}, 2 * {{JOB_CONTAINERS_MAX}}) THEN RETURN false; END IF;
	RETURN size > {{JOB_BYTES_MAX}} OR has_too_many_values(j);
END $$;

-- Returns the URL's host, without the brackets of an IPv6 address, or NULL if it has no valid
-- host and port.
CREATE OR REPLACE FUNCTION url_host(url text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
	-- Splitting is several times faster than a pattern that captures.
	authority text := split_part(translate(url, '?#', '//'), '/', 3);
	server text := split_part(reverse(split_part(reverse(authority), '@', 1)), ';', 1);
	is_ipv6 boolean := server LIKE '[%';
	host text := split_part(server, CASE WHEN is_ipv6 THEN ']' ELSE ':' END, 1);
	port text := substr(server, length(host) + 2 + is_ipv6::integer);
BEGIN
	IF server !~ '^(?:[[][^]]+[]]|[^:[][^:]*)(?::0*[0-9]{0,5})?$' THEN RETURN NULL; END IF;
	IF nullif(port, '')::integer > 65535 THEN RETURN NULL; END IF;
	IF NOT is_ipv6 THEN RETURN host; END IF;
	host := replace(substr(host, 2), '%25', '%');
	BEGIN
		RETURN CASE family(split_part(host, '%', 1)::inet) WHEN 6 THEN host END;
	EXCEPTION WHEN invalid_text_representation THEN
		RETURN NULL;
	END;
END $$;

-- The refusals quote nothing, since any of it may be secret.
CREATE OR REPLACE FUNCTION check_http(j jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	token text := '[' || {{HTTP_TOKEN_CHARACTERS}} || ']+';
BEGIN
	RETURN CASE
	WHEN j ->> 'url' !~* '^https?://' THEN
		refusal('invalid', 'url: must start with http:// or https://')
	WHEN j ->> 'url' ~ $re$[\x01-\x20\x7f]$re$ THEN
		refusal('invalid', 'url: holds a space or a control character; percent-encode it')
	WHEN url_host(j ->> 'url') IS NULL THEN
		refusal('invalid', 'url: needs a host, and a port from 0 to 65535 or none')
	WHEN j ->> 'method' !~ ('^' || token || '$') THEN
		refusal('invalid', 'method: must be one word, such as PUT')
	WHEN EXISTS (SELECT FROM jsonb_array_elements_text(j -> 'headers') header
		WHERE header !~ ('^' || token || $re$:[^\x01-\x08\x0a-\x1f\x7f]*\Z$re$)) THEN
		refusal('invalid', 'headers: each must be "Name: value", on one line')
	END;
END $$;

-- Lists those of the keys that the job has, for a message.
CREATE OR REPLACE FUNCTION keys_given(j jsonb, keys text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
	SELECT string_agg(k, ', ') FROM unnest(keys) k WHERE j ? k
$$;

-- Checks that the options, each valid by itself, make a job together.
CREATE OR REPLACE FUNCTION check_combination(j jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	clash text;
BEGIN
	SELECT keys INTO clash FROM unnest({{EXCLUSIVE_GROUPS}}) keys
	WHERE (SELECT count(*) FROM unnest(string_to_array(keys, ', ')) k WHERE j ? k) > 1;
	RETURN CASE
	WHEN clash IS NOT NULL THEN refusal('invalid', 'give only one of ' || clash)
	WHEN NOT (j ? 'name' OR j ?| {{JOB_FIELD_GROUP_ACTION}}) THEN
		refusal('invalid', 'nothing to run; give name, argv, shell or url')
	WHEN j ? 'argv' AND coalesce(j -> 'argv' ->> 0, '') = '' THEN
		refusal('invalid', 'the program''s name is empty')
	WHEN j ?| {{JOB_FIELD_NEEDS_NAME}} AND NOT j ?| '{name,task}' THEN
		refusal('invalid', keys_given(j, {{JOB_FIELD_NEEDS_NAME}})
			|| ': applies to the jobs of one name; give name')
	WHEN j ?| {{JOB_FIELD_HTTP_ONLY}} AND NOT j ? 'url' THEN
		refusal('invalid', keys_given(j, {{JOB_FIELD_HTTP_ONLY}}) || ': needs url')
	WHEN j ?| {{JOB_FIELD_PROCESS_ONLY}} AND j ? 'url' THEN
		refusal('invalid',
			keys_given(j, {{JOB_FIELD_PROCESS_ONLY}}) || ': does not go with url')
	WHEN j -> 'leave_running' = 'true'
		AND (j ?| {{JOB_FIELD_GROUP_LOCK}} OR j ?| {{JOB_FIELD_TREE_LIMIT}}) THEN
		refusal('invalid', 'leave_running: does not go with a lock or a limit on the tree')
	WHEN j ->> 'mail_to' !~ ('^[, \t' || {{MAIL_ADDRESS_CHARACTERS}} || ']*$')
		OR j ->> 'mail_to' ~ '(^|[, \t])-|^[, \t]*$' THEN
		refusal('invalid', 'mail_to: give plain addresses, such as ops@example.com')
	WHEN j ? 'url' THEN check_http(j)
	-- There is no file system here to resolve a path in.
	WHEN j ->> 'lock_path' !~ '^(/|(/(?![.][.]?(/|$))[^/]+)+/?)$' THEN
		refusal('invalid', 'lock_path: must be resolved already, with no //, . or ..')
	WHEN octet_length(j ->> 'lock_path') > {{LOCK_PATH_MAX}} THEN
		refusal('too_large',
			format('lock_path: is over %s bytes; use lock with a name', {{LOCK_PATH_MAX}}))
	END;
END $$;

CREATE OR REPLACE FUNCTION check_job(j jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	given record;
	f jsonb;
	refused jsonb;
BEGIN
	IF is_too_large(j) THEN
		RETURN refusal('too_large', format('the job is over %s MiB, or has too many values; '
			'put its data in a file', {{JOB_BYTES_MAX}} >> 20));
	END IF;
	FOR given IN SELECT * FROM jsonb_each(j) LOOP
		f := job_option(given.key);
		IF f IS NULL THEN
			RETURN refusal('invalid',
				format('unknown key "%s"; drover-protocol(7) lists the keys', given.key));
		ELSIF NOT f ? 'list' THEN
			refused := check_option(given.key, f, given.value);
		ELSIF jsonb_typeof(given.value) <> 'array' THEN
			refused := refusal('invalid', given.key || ': must be an array');
		ELSE
			SELECT r INTO refused
			FROM jsonb_array_elements(given.value) e, check_option(given.key, f, e) r
			WHERE r IS NOT NULL LIMIT 1;
		END IF;
		IF refused IS NOT NULL THEN RETURN refused; END IF;
	END LOOP;
	RETURN check_combination(j);
END $$;

-- Returns a command's first word that is not an assignment, as shell_program() in C does.
CREATE OR REPLACE FUNCTION shell_program(command text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
	-- Comments, words, and quotes that are never closed.
	words text[] := ARRAY(SELECT m[1] FROM regexp_matches(command, $re$(?x)
		\#[^\n]* | (?!\#)(?: [^ \t\n'"\\] | \\. | '[^']*' | "(?:[^"\\]|\\.)*" )+ | ['"\\]
		$re$, 'g') m);
	word text;
BEGIN
	IF words && ARRAY[chr(39), '"', chr(92)] THEN RETURN 'sh'; END IF;
	FOREACH word IN ARRAY words LOOP
		CONTINUE WHEN word LIKE '#%';
		word := ltrim(regexp_replace(left(word, {{PATH_MAX_BYTES}}),
			$re$'([^']*)'|"((?:[^"\\]|\\.)*)"|\\\n|\\([^\n])$re$, $re$\1\2\3$re$, 'g'), '({');
		-- With a substitution in an assignment, only a shell can tell where its value ends.
		EXIT WHEN word ~ '=.*[(`{]';
		IF word ~ '^[^;|&<>()]' AND strpos(word, '=') = 0 THEN
			RETURN substring(word FROM '^[^;|&<>()]+');
		END IF;
	END LOOP;
	RETURN 'sh';
END $$;

CREATE OR REPLACE FUNCTION job_name(j jsonb) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
	name text := coalesce(j ->> 'name', j ->> 'task');
BEGIN
	IF name IS NOT NULL THEN RETURN name; END IF;
	name := CASE WHEN j ? 'url' THEN url_host(j ->> 'url')
		WHEN j ? 'shell' THEN shell_program(j ->> 'shell') ELSE j -> 'argv' ->> 0 END;
	name := reverse(split_part(reverse(rtrim(name, '/')), '/', 1));
	name := left(coalesce(nullif(name, ''), '/'), {{NAME_MAX_BYTES}});
	WHILE octet_length(name) > {{NAME_MAX_BYTES}} LOOP
		name := left(name, -1);
	END LOOP;
	RETURN name;
END $$;

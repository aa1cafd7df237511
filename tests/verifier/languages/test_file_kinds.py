import pytest

from verifier.languages import file_kinds

# For each class of path: those that are in it, and near misses.
CASES = {
    file_kinds.is_docs: (
        "README.md LICENSE docs/guide.rst docs/img/a.png CHANGES.txt pkg/NOTICE changes/12.fix.md "
        "tests/README.md docs/tests/writing.md news/12.txt pkg/README.txt docs/templates/a.md "
        ".changeset/a.md .github/ISSUE_TEMPLATE/bug.md .github/workflows/README.md deploy/guide.md",
        "docs/conf.py docs/requirements.txt pkg/words.txt tests/cases.md CMakeLists.txt AGENTS.md "
        "agent/prompts/system.md bin/history history.py static/logo.png "
        "pkg/history.txt app/news/words.txt news/templates/a.txt templates/docs/a.md "
        ".github/workflows/triage.md .github/actions/docs/prompt.md .some-new-tool/style.md",
    ),
    file_kinds.is_instructions: (
        "AGENTS.md docs/Agents.MD tests/CLAUDE.md CLAUDE.local.md a/b/skill.md AGENT.md a/WARP.md "
        ".claude/skills/a/reference.md .claude/settings.json .claude/skills a/.cursor/rules/b.mdc "
        ".cursorrules .clinerules/docs/a.md .github/copilot-instructions.md .github/agents/a.md "
        "docs/python.instructions.md .kiro/steering/a.md skills/pdf/docs/forms.md .mcp.json "
        "plugins/a/commands/ship.md",
        "docs/agent.md docs/models/qwen.md docs/rules/no-eval.md game/skills/jump.py agents.py "
        "src/commands/README.md .github/CONTRIBUTING.md",
    ),
    file_kinds.is_test: (
        "tests/a.py pkg/test_a.py a_test.go src/a.test.ts a.spec.js test.js src/__tests__/a.js "
        "src/test/java/A.java FooTest.java conftest.py test/fixtures/a.txt spec/a_spec.rb "
        "tests/Dockerfile tests/fixtures/main.tf infra/test/helpers.ts terraform/test/a_test.go "
        "gym/envs/test/level.txt terraform/modules/a/test/suite/a.yaml .github/scripts/test_a.py "
        "app/migrations/tests/0001.py app/migrations/test_squash.py",
        "latest.py contest.js numpy/testing/utils.py attest.py Contest.java openapi/spec/a.py "
        ".github/actions/test/action.yml .github/actions/tests/a.js terraform/envs/test/main.tf "
        "k8s/overlays/e2e/patch.yaml deploy/test/up.sh app/migrations/0003_ab_test.py",
    ),
    file_kinds.is_test_config: (
        "tests/conftest.py pytest.ini jest.config.mjs .mocharc.yml",
        "config.py",
    ),
    file_kinds.is_manifest: (
        "pyproject.toml web/package.json requirements-dev.txt requirements/ci.in go.mod uv.lock",
        "package.py docs/requirements.md lock.py",
    ),
    file_kinds.is_source: ("a.py lib/a.ts main.go", "setup.py tests/a.py a.md vitest.config.ts"),
    file_kinds.is_security_sensitive: (
        "app/auth/views.py OAuthClient.ts user_password.go lib/apiKey.js JWTDecoder.java .env",
        "sqlparse/tokens.py author.py authors/list.py tokenizer.js sessions.py keys.py oracle.py",
    ),
    file_kinds.is_infrastructure: (
        "Dockerfile ops/main.tf .github/actions/a/action.yml .gitlab-ci.yml deploy/app.yaml "
        "terraform/envs/test/data/main.tf terraform/aws/test/eu/vpc/main.tf .circleci/test/run.sh "
        "ci/run_tests.py .gitea/workflows/test.yml live/test/terragrunt.hcl test/main.tf "
        "tests/Dockerfile tests/integration/compose.yaml test/smoke/k8s/app.yaml "
        "docs/deploy/app.yaml examples/test/Dockerfile services/api/helm/test/values.yaml",
        "docker/client.py src/ci.py .github/FUNDING.yml dockerfile.py tests/fixtures/Dockerfile "
        "pkg/testdata/main.tf tests/data/compose.yaml tests/terraform/bucket/main.tf "
        "tests/repo/.github/workflows/ci.yml src/test/resources/k8s/pod.yaml "
        "infra/test/stack.test.ts terraform/test/vpc_test.go terraform/test/fixtures/main.tf",
    ),
    file_kinds.is_migration: ("app/migrations/0002.py db/migrate/1.rb schema.prisma", "schema.py"),
}


@pytest.mark.parametrize("belongs", CASES, ids=lambda function: function.__name__)
def test_path_classes(belongs):
    inside, outside = (names.split() for names in CASES[belongs])
    assert [path for path in inside + outside if belongs(path)] == inside

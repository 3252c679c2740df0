name: dev-agent prove
description: Runs the old and the new tests on the old and the new code, and says whether they prove the change.

inputs:
  intended-label:
    description: A pull request with this label changes its tests' expectations on purpose.
    default: intended
  checks:
    description: Commands that must pass, one a line, in place of the base's own checks.
    default: ""
  base:
    description: The commit that the change is made on. By default it is found from the event.
    default: ""
  working-directory:
    description: The project's folder.
    default: .
  token:
    description: Fetches the base, and writes the comment if it may.
    default: ${{ github.token }}
  version:
    description: The release to install, such as 0.2.0. By default it is this action's own.
    default: ""
  releases:
    description: The address below which each release has a folder. By default it is that of this action's repository.
    default: ""

runs:
  using: composite
  steps:
    - name: Install dev-agent
      shell: sh
      run: '"$GITHUB_ACTION_PATH/scripts/action/install.sh"'
      env:
        VERSION: ${{ inputs.version }}
        RELEASES: ${{ inputs.releases || format('{0}/{1}/releases/download', github.server_url, github.action_repository) }}
    - name: Prove the change
      shell: sh
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/scripts/action/prove.sh"'
      env:
        BASE: ${{ inputs.base || github.event.merge_group.base_sha || (!github.base_ref && github.event.before) || '' }}
        BASE_BRANCH: ${{ github.base_ref || github.event.repository.default_branch }}
        CHECKS: ${{ inputs.checks }}
        INTENDED: ${{ contains(github.event.pull_request.labels.*.name, inputs.intended-label) }}
        GITHUB_TOKEN: ${{ inputs.token }}

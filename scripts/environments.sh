# Installs and enters vlmt's environments, all inside the checkout. Sourced, with $root set; docs/reference/install.md explains.
# shellcheck shell=bash disable=SC2154

PIXI_SPEC="pixi=0.69" # within requires-pixi in pyproject.toml
venv=$root/.env/venv

say() { printf 'vlmt: %s\n' "$*" >&2; }
die() { say "$*"; exit 2; }
have() { command -v "$1" >/dev/null; }

conda_tool() {
    local tool
    for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
        [ -n "$tool" ] && type -P "$tool" && return
    done
    return 1
}

# PyPI has an unrelated program called pixi.
have_system_pixi() { have pixi && [[ $(pixi --version 2>/dev/null) == "pixi "[0-9]* ]]; }

can_use_pixi() {
    [ "$(uname -sm)" = "Linux x86_64" ] && { [ -x "$root/.env/pixi/bin/pixi" ] || conda_tool >/dev/null || have_system_pixi; }
}

# The driver's major version; fails without a GPU.
nvidia_driver() {
    local versions
    have nvidia-smi && versions=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || return 1
    echo "${versions%%.*}"
}

# The lowest compute capability among the GPUs, as 75 for 7.5. Nothing where the driver is too old to say.
oldest_gpu() {
    local line oldest=
    while read -r line; do
        [[ $line =~ ^[0-9]+\.[0-9]$ ]] || continue
        if [ -z "$oldest" ] || ((${line/./} < oldest)); then oldest=${line/./}; fi
    done <<<"$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true)"
    echo "$oldest"
}

route() {
    case ${VLMT_INSTALL:-auto} in
        pip) echo pip ;;
        pixi)
            can_use_pixi || die "VLMT_INSTALL=pixi needs x86-64 Linux with pixi, micromamba, mamba or conda: install one."
            echo pixi
            ;;
        auto)
            # The pixi environments have a CPU torch. nvidia-smi can take seconds, so a finished venv decides.
            if have nvidia-smi && { [ -f "$venv/.installed" ] || nvidia_driver >/dev/null; }; then
                echo pip
            elif can_use_pixi; then
                echo pixi
            else
                echo pip
            fi
            ;;
        *) die "VLMT_INSTALL is '$VLMT_INSTALL': set it to pixi or pip, or unset it." ;;
    esac
}

# ensure FOLDER COMMAND...: run COMMAND, unless FOLDER was last installed from this pyproject.toml in this place.
ensure() {
    local stamp=$1/.installed wanted
    shift
    wanted="$(cksum <"$root/pyproject.toml") $root"
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
    mkdir -p "$root/.env"
    (
        if have flock; then flock 9; fi # two commands may start at once
        if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
            "$@" 9>&-
            echo "$wanted" >"$stamp"
        fi
    ) 9>"$root/.env/$1.lock" </dev/null >&2 # standard input and output belong to the user's command
}

install_pixi() {
    local pixi=("$root/.env/pixi/bin/pixi") tool
    say "installing or updating the $1 environment with pixi"
    if [ ! -x "${pixi[0]}" ]; then
        if tool=$(conda_tool); then
            rm -rf "$root/.env/pixi" # what an interrupted attempt left
            "$tool" create --yes --quiet --prefix "$root/.env/pixi" --override-channels --channel conda-forge "$PIXI_SPEC"
        else
            pixi=(pixi exec --channel conda-forge --spec "$PIXI_SPEC" -- pixi)
        fi
    fi
    "${pixi[@]}" install --manifest-path "$root/pyproject.toml" --environment "$1" ||
        die "pixi could not install the $1 environment: mend what it reports above, or set VLMT_INSTALL=pip."
}

enter_pixi() {
    ensure "$root/.pixi/envs/$1" install_pixi "$1"
    PATH=$root/.pixi/envs/$1/bin:$PATH
    export PYTHONNOUSERSITE=1 # unlike a venv, a conda environment would see the packages in ~/.local
}

make_venv() {
    local python
    for python in python3 python3.13 python3.12 python3.11 python3.10; do
        if "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            "$python" -m venv "$venv"
            return
        fi
    done
    die "Python 3.10 or newer with its venv module is needed: install it (apt-get install python3-venv), or micromamba."
}

install_venv() {
    local driver capability torch=()
    say "installing or updating the environment with pip"
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || make_venv
    if driver=$(nvidia_driver); then
        # Later releases on PyPI are built for CUDA 13, which needs driver 580 and a Turing (7.5) or later GPU.
        capability=$(oldest_gpu)
        if [[ $driver =~ ^[0-9]+$ ]] && ((driver < 580 || ${capability:-75} < 75)); then torch=("torch==2.10.*"); fi
        if ((${capability:-75} < 70)) && [ -z "${PIP_EXTRA_INDEX_URL:-}" ]; then
            say "no torch on PyPI runs on a GPU older than Volta; docs/reference/install.md says how to get one that does"
        fi
    elif [ "$(uname -s)" = Linux ] && [ -z "${PIP_EXTRA_INDEX_URL:-}" ] && [ ! -f "$venv/.installed" ]; then
        say "PyPI's torch brings 3 GB of CUDA that this machine cannot use; docs/reference/install.md gives two ways round that"
    fi
    "$venv/bin/python" -m pip install --editable "${root}[dev]" ${torch[@]+"${torch[@]}"} ||
        die "pip could not install vlmt: mend what it reports above, and run this again."
    if [ -n "$driver" ] && ! "$venv/bin/python" -c 'import torch; torch.ones(1).cuda().add(1).item()' 2>/dev/null; then
        say "torch cannot use this machine's GPU, so vlmt will run on the CPU: see docs/reference/install.md"
    fi
    if ! have valkey-server && ! have redis-server && [ ! -x "$venv/bin/redis-server" ]; then
        "$root/scripts/unpack-redis" "$venv" ||
            say "no Redis server could be had, which only 'vlmt up' needs: install your system's valkey or redis package"
    fi
}

enter_default() {
    local chosen
    chosen=$(route)
    if [ "$chosen" = pixi ]; then
        enter_pixi default
    else
        if [ "${VLMT_INSTALL:-auto}" = auto ] && can_use_pixi; then enter_pixi base; fi # its Python and Valkey
        ensure "$venv" install_venv
        PATH=$venv/bin:$PATH
    fi
    if [ -z "${VLMT_FAIRSEQ_PYTHON:-}" ] && can_use_pixi; then
        export VLMT_FAIRSEQ_PYTHON=$root/scripts/fairseq-python
    fi
}

/* Checks whether this machine is ready for a program on a NIC. It changes nothing. */
#include <mntent.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "machine.h"
#include "mrctl.h"

#define NODES "sys/devices/system/node"
#define LEAST_FREE_MB 256
#define ANY_NODE (-1)

struct doctor {
	json_t *findings;
	json_t *nics; /* their folders in sysfs */
	const char *check;
	bool has_failed;
	bool cpus_are_given;
	cpu_set_t cpus;
};

/* Takes fix, a command, which may be NULL. */
__attribute__((format(printf, 4, 5))) static void report(struct doctor *doctor, const char *status,
							 json_t *fix, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	json_array_append_new(doctor->findings,
			      json_pack("{ssssso?so?}", "check", doctor->check, "status", status,
					"detail", json_vsprintf(format, arguments), "fix", fix));
	va_end(arguments);
	doctor->has_failed |= strcmp(status, "fail") == 0;
}

static json_t *boot_with(const char *name, const char *arguments)
{
	return json_sprintf("echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX %s\"' "
			    ">/etc/default/grub.d/millrace-%s.cfg && update-grub  # then reboot",
			    arguments, name);
}

static long number_in(struct mr_ctl_text line)
{
	return strtol(line.text, NULL, 10);
}

static bool exists(struct mr_ctl_text path)
{
	return access(path.text, F_OK) == 0;
}

static int node_of(const char *nic)
{
	long node = number_in(mr_ctl_read("%s/numa_node", nic));

	return node < 0 ? 0 : (int)node;
}

static bool is_bound_to(const char *nic, const char *driver)
{
	return strcmp(mr_ctl_link_name("%s/driver", nic).text, driver) == 0;
}

static bool is_ready(const char *nic)
{
	return is_bound_to(nic, "vfio-pci") || is_bound_to(nic, "mlx5_core") ||
	       is_bound_to(nic, "uio_hv_generic") || is_bound_to(nic, "igb_uio") ||
	       is_bound_to(nic, "uio_pci_generic");
}

static bool add_if_present(struct doctor *doctor, const char *start, const char *name)
{
	return *name && exists(mr_ctl_path("sys/bus/%s%s", start, name)) &&
	       json_array_append_new(doctor->nics, json_sprintf("sys/bus/%s%s", start, name)) == 0;
}

static void add_named_nic(struct doctor *doctor, const char *name)
{
	struct mr_ctl_text device = mr_ctl_link_name("sys/class/net/%s/device", name);

	/* virtio's interface hangs below a child of the PCI device. */
	if (strncmp(device.text, "virtio", strlen("virtio")) == 0)
		device = mr_ctl_link_name("sys/class/net/%s/device/..", name);

	const char *on_bus = *device.text ? device.text : name;

	if (!add_if_present(doctor, "pci/devices/", on_bus) &&
	    !add_if_present(doctor, "pci/devices/0000:", on_bus) &&
	    !add_if_present(doctor, "vmbus/devices/", on_bus))
		mr_ctl_fail("there is no NIC %s; `dpdk-devbind.py --status-dev net` lists them",
			    name);
}

static void add_ready_nics(struct doctor *doctor, const char *bus)
{
	glob_t found = mr_ctl_glob("sys/bus/%s/devices/*", bus);

	for (size_t i = 0; i < found.gl_pathc; i++) {
		json_t *folder =
			json_sprintf("sys/bus/%s/devices/%s", bus, mr_ctl_found_name(&found, i));
		const char *nic = json_string_value(folder);

		if (nic && is_ready(nic) &&
		    (strcmp(bus, "pci") != 0 ||
		     strncmp(mr_ctl_read("%s/class", nic).text, "0x02", 4) == 0))
			json_array_append(doctor->nics, folder);
		json_decref(folder);
	}
	globfree(&found);
}

static long free_mb_on(int node)
{
	char pool[64] = NODES "/node*";
	long kb = 0;

	if (!exists(mr_ctl_path(NODES)))
		snprintf(pool, sizeof(pool), "sys/kernel/mm");
	else if (node != ANY_NODE)
		snprintf(pool, sizeof(pool), NODES "/node%d", node);

	glob_t found = mr_ctl_glob("%s/hugepages/hugepages-*", pool);
	size_t root_len = strlen(mr_ctl_path("%s", "").text);

	for (size_t i = 0; i < found.gl_pathc; i++)
		kb += strtol(mr_ctl_found_name(&found, i) + strlen("hugepages-"), NULL, 10) *
		      number_in(mr_ctl_read("%s/free_hugepages", found.gl_pathv[i] + root_len));
	globfree(&found);
	return kb >> 10;
}

/* The tool sets the pool's size, so what others hold must be counted in. */
static json_t *reserve_more_on(int node)
{
	const char *pages = "hugepages/hugepages-2048kB/nr_hugepages";

	if (!exists(mr_ctl_path(NODES)))
		return json_sprintf("dpdk-hugepages.py --pagesize 2M --reserve %ldM",
				    1024 + 2 * number_in(mr_ctl_read("sys/kernel/mm/%s", pages)));
	return json_sprintf("dpdk-hugepages.py --node %d --pagesize 2M --reserve %ldM", node,
			    1024 + 2 * number_in(mr_ctl_read(NODES "/node%d/%s", node, pages)));
}

static int first_node(const struct doctor *doctor)
{
	const char *nic = json_string_value(json_array_get(doctor->nics, 0));

	return nic ? node_of(nic) : 0;
}

static struct mr_ctl_text hugepage_mount(void)
{
	struct mr_ctl_text folder = { "" };
	FILE *mounts = setmntent(mr_ctl_path("proc/mounts").text, "re");

	for (struct mntent *mount; mounts && !*folder.text && (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_type, "hugetlbfs") == 0)
			snprintf(folder.text, sizeof(folder.text), "%s", mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return folder;
}

static void check_hugepages(struct doctor *doctor)
{
	long free_mb = free_mb_on(ANY_NODE);

	doctor->check = "hugepages";
	if (free_mb < LEAST_FREE_MB)
		report(doctor, "fail", reserve_more_on(first_node(doctor)), "only %ld MiB are free",
		       free_mb);
	else
		report(doctor, "ok", NULL, "%ld MiB are free", free_mb);
	if (!*hugepage_mount().text)
		report(doctor, "fail",
		       json_string("mkdir -p /dev/hugepages && dpdk-hugepages.py --mount"),
		       "hugetlbfs is not mounted, and only --in-memory works without it");
}

static void check_iommu(struct doctor *doctor)
{
	glob_t units = mr_ctl_glob("sys/class/iommu/*");
	bool needs_one = !json_array_size(doctor->nics);
	bool goes_without =
		*mr_ctl_read("sys/module/vfio/parameters/enable_unsafe_noiommu_mode").text == 'Y';
	json_t *nic;
	size_t i;

	doctor->check = "iommu";
	json_array_foreach(doctor->nics, i, nic)
		needs_one |= strstr(json_string_value(nic), "/pci/") &&
			     !is_ready(json_string_value(nic));
	if (units.gl_pathc)
		report(doctor, "ok", NULL, "it is on");
	else
		report(doctor, needs_one && !goes_without ? "fail" : "warn",
		       boot_with("iommu", "intel_iommu=on iommu=pt"),
		       "it is off, so %s; turn on VT-d or AMD-Vi in the firmware too",
		       needs_one && !goes_without ? "vfio-pci needs millrace-setup's --no-iommu"
						  : "nothing protects memory from the NIC");
	globfree(&units);
}

static void check_binding(struct doctor *doctor)
{
	json_t *folder;
	size_t i;

	doctor->check = "binding";
	if (!json_array_size(doctor->nics))
		report(doctor, "fail",
		       json_string(
			       "dpdk-devbind.py --status-dev net  # then: millrace-setup DEVICE"),
		       "no NIC is on a driver that DPDK can use");
	json_array_foreach(doctor->nics, i, folder) {
		const char *nic = json_string_value(folder);
		const struct mr_ctl_text driver = mr_ctl_link_name("%s/driver", nic);

		report(doctor, is_ready(nic) ? "ok" : "fail",
		       is_ready(nic)
			       ? NULL
			       : json_sprintf("millrace-setup --hugepages 0 %s", basename(nic)),
		       "%s is on %s", basename(nic), *driver.text ? driver.text : "no driver");
	}
}

static void check_access(struct doctor *doctor, const char *path)
{
	if (access(mr_ctl_path("%s", path + 1).text, R_OK | W_OK) == 0)
		report(doctor, "ok", NULL, "%s is open to this user", path);
	else
		report(doctor, "fail",
		       json_sprintf("sudo chown %u %s && sudo chmod u+rw %s", getuid(), path, path),
		       "%s is closed to this user", path);
}

static void check_permissions(struct doctor *doctor)
{
	const struct mr_ctl_text mount = hugepage_mount();
	struct rlimit locked;
	json_t *folder;
	size_t i;

	doctor->check = "permissions";
	if (*mount.text)
		check_access(doctor, mount.text);
	json_array_foreach(doctor->nics, i, folder) {
		const char *nic = json_string_value(folder);
		const struct mr_ctl_text group = mr_ctl_link_name("%s/iommu_group", nic);
		char path[128];

		snprintf(path, sizeof(path), "/dev/vfio/%s%.32s",
			 exists(mr_ctl_path("dev/vfio/noiommu-%s", group.text)) ? "noiommu-" : "",
			 group.text);
		if (is_bound_to(nic, "vfio-pci"))
			check_access(doctor, path);
	}
	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &locked) ||
	    locked.rlim_cur == RLIM_INFINITY)
		report(doctor, "ok", NULL, "memory can be locked for the NIC");
	else
		report(doctor, locked.rlim_cur >> 20 < LEAST_FREE_MB ? "fail" : "warn",
		       json_string("sudo prlimit --pid $$ --memlock=unlimited"),
		       "only %ju MiB can be locked, and vfio locks all of DPDK's memory",
		       (uintmax_t)locked.rlim_cur >> 20);
}

static cpu_set_t cpus_in(struct mr_ctl_text list)
{
	cpu_set_t cpus;

	if (!mr_ctl_parse_cpus(list.text, &cpus))
		CPU_ZERO(&cpus);
	return cpus;
}

static cpu_set_t without(const cpu_set_t *cpus, cpu_set_t others)
{
	CPU_AND(&others, &others, cpus);
	CPU_XOR(&others, &others, cpus);
	return others;
}

static cpu_set_t cpus_on(int node)
{
	return cpus_in(exists(mr_ctl_path(NODES)) ? mr_ctl_read(NODES "/node%d/cpulist", node)
						  : mr_ctl_read("sys/devices/system/cpu/online"));
}

static void check_numa(struct doctor *doctor, const char *nic)
{
	int node = node_of(nic);
	const cpu_set_t near = cpus_on(node), far = without(&doctor->cpus, near);
	long free_mb = free_mb_on(node);

	doctor->check = "numa";
	report(doctor, free_mb < LEAST_FREE_MB ? "fail" : "ok",
	       free_mb < LEAST_FREE_MB ? reserve_more_on(node) : NULL,
	       "%s is on node %d, which has %ld MiB of free hugepages and CPUs %s", basename(nic),
	       node, free_mb, mr_ctl_format_cpus(&near).text);
	if (doctor->cpus_are_given && CPU_COUNT(&far))
		report(doctor, "warn",
		       json_sprintf("PROGRAM -l %s  # or some of them",
				    mr_ctl_format_cpus(&near).text),
		       "CPUs %s are not on the node of %s", mr_ctl_format_cpus(&far).text,
		       basename(nic));
}

/* Those that are isolated; failing that, all but the first of the NIC's node. */
static cpu_set_t likely_cpus(const struct doctor *doctor, const cpu_set_t *isolated)
{
	cpu_set_t cpus = cpus_on(first_node(doctor));
	int first = 0;

	if (CPU_COUNT(isolated))
		return *isolated;
	while (first < CPU_SETSIZE - 1 && !CPU_ISSET(first, &cpus))
		first++;
	CPU_CLR(first, &cpus);
	return cpus;
}

static void check_isolation(struct doctor *doctor)
{
	const cpu_set_t isolated = cpus_in(mr_ctl_read("sys/devices/system/cpu/isolated"));
	const cpu_set_t online = cpus_in(mr_ctl_read("sys/devices/system/cpu/online"));
	const cpu_set_t cpus =
		doctor->cpus_are_given ? doctor->cpus : likely_cpus(doctor, &isolated);
	const cpu_set_t shared = without(&cpus, isolated), rest = without(&online, cpus);
	const cpu_set_t ticking =
		without(&cpus, cpus_in(mr_ctl_read("sys/devices/system/cpu/nohz_full")));
	const struct mr_ctl_text list = mr_ctl_format_cpus(&cpus);

	doctor->check = "isolation";
	if (!CPU_COUNT(&cpus) || !CPU_COUNT(&rest)) {
		report(doctor, "warn", NULL,
		       "no CPU is left for the kernel; use fewer, or add some");
		return;
	}
	if (!CPU_COUNT(&shared) && !CPU_COUNT(&ticking)) {
		report(doctor, "ok", NULL, "CPUs %s are isolated and have no tick", list.text);
		return;
	}

	json_t *arguments = json_sprintf("isolcpus=%s nohz_full=%s irqaffinity=%s", list.text,
					 list.text, mr_ctl_format_cpus(&rest).text);

	report(doctor, "warn", boot_with("cpus", json_string_value(arguments)), "CPUs %s %s",
	       mr_ctl_format_cpus(CPU_COUNT(&shared) ? &shared : &ticking).text,
	       CPU_COUNT(&shared) ? "run other work too"
				  : "are interrupted by the scheduler's tick");
	json_decref(arguments);
}

static void print_findings(const json_t *findings)
{
	json_t *finding;
	size_t i;

	json_array_foreach(findings, i, finding) {
		printf("%-5s %-12s %s\n", mr_ctl_text(finding, "status"),
		       mr_ctl_text(finding, "check"), mr_ctl_text(finding, "detail"));
		if (*mr_ctl_text(finding, "fix"))
			printf("%18s %s\n", "fix:", mr_ctl_text(finding, "fix"));
	}
}

int mr_ctl_doctor(struct mr_ctl *ctl)
{
	const char *cpus = mr_ctl_option(ctl, "cpus"), *root = mr_ctl_option(ctl, "root");
	struct doctor doctor = { json_array(), json_array(), .cpus_are_given = cpus };

	if (cpus && !mr_ctl_parse_cpus(cpus, &doctor.cpus))
		mr_ctl_fail("--cpus %s: expected a list such as 2-5,8", cpus);
	mr_ctl_set_root(root ? root : "");
	for (int i = 0; i < ctl->word_count; i++)
		add_named_nic(&doctor, ctl->words[i]);
	if (!ctl->word_count) {
		add_ready_nics(&doctor, "pci");
		add_ready_nics(&doctor, "vmbus");
	}
	check_hugepages(&doctor);
	check_iommu(&doctor);
	check_binding(&doctor);
	check_permissions(&doctor);
	for (size_t i = 0; i < json_array_size(doctor.nics); i++)
		check_numa(&doctor, json_string_value(json_array_get(doctor.nics, i)));
	check_isolation(&doctor);
	if (ctl->json)
		mr_ctl_print_json(doctor.findings);
	else
		print_findings(doctor.findings);
	json_decref(doctor.findings);
	json_decref(doctor.nics);
	return doctor.has_failed;
}
